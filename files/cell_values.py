"""A spreadsheet's value as its number format shows it: a typed "50%" is stored as 0.5 and "0%"."""

import calendar
import datetime
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])*')
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|General|E[+-]0+|.', re.IGNORECASE)
_DATE_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|am/pm|y+|m+|d+|h+|s+|.', re.IGNORECASE)
_DIGITS = ("0", "#", "?")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


def shown_value(value: object, style: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}"), style)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * ("s" in style.lower())
    if isinstance(value, datetime.date | datetime.time):
        return _moment(value, style)
    return "" if value is None else str(value)


def _number(value: Decimal, style: str) -> str:
    """A format has a section each for positive numbers, negative ones and zero."""
    sections = [found[0] for found in _SECTION.finditer(style) if found[0]] or ["General"]
    index = 0 if re.search(r"\[[<>=]", style) else 1 if value < 0 else 2 if value == 0 else 0
    tokens = _TOKEN.findall(sections[index if index < len(sections) else 0])
    indices = [at for at, token in enumerate(tokens) if token.lower() in (*_DIGITS, "general", "@")]
    if not indices:
        return "".join(map(_literal, tokens)).strip()
    end = indices[-1] + 1
    while tokens[end : end + 1] == [","]:  # each shows the value in thousands
        value, end = value / 1000, end + 1
    start = indices[0] - (tokens[indices[0] - 1 : indices[0]] == ["."])
    before, after = ("".join(map(_literal, part)) for part in (tokens[:start], tokens[end:]))
    digits = _digits(
        abs(value) * (100 if "%" in tokens else 1), tokens[start : indices[-1] + 1], tokens[end:]
    )
    # A section that only turns the number red would lose its sign.
    is_marked = index == 1 < len(sections) and re.search(r"[-(−]", before + after)
    return "-" * (value < 0 and not is_marked) + f"{before}{digits}{after}".strip()


def _digits(value: Decimal, tokens: list[str], after: list[str]) -> str:
    whole, _, decimals = "".join(token for token in tokens if token in (*_DIGITS, ",", ".")).partition(".")
    if not whole + decimals:
        return f"{float(value):.15g}"
    if any(token[:2].upper() in ("E+", "E-") for token in after):
        return f"{float(value):.{len(decimals)}E}"
    if "/" in tokens and "?" in tokens:
        units, part = divmod(Fraction(value).limit_denominator(10 ** tokens[::-1].index("/") - 1 or 9), 1)
        return " ".join(str(each) for each in (units, part) if each) or "0"
    text, _, fraction = f"{_EXACT.quantize(value, Decimal(10) ** -len(decimals)):f}".partition(".")
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    text = text.zfill(whole.count("0"))
    if "," in whole:
        text = f"{int(text):,}"
    elif not decimals:  # a telephone number or a postcode has signs among its digits
        left, shown = list(text), []
        for token in reversed(tokens):
            shown.append((left.pop() if left else "") if token in _DIGITS else _literal(token))
        text = "".join(left + shown[::-1])
    return f"{text}.{fraction}" if fraction else text


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency, then a locale
        return token[2:-1].partition("-")[0]
    if len(token) > 1 and token[0] in '"\\':
        return token[1:].removesuffix('"')
    return token if len(token) == 1 else ""


def _moment(value: datetime.date | datetime.time, style: str) -> str:
    """A date that is all digits becomes ISO 8601, as the order of 1/2/84 depends on who opens the file."""
    tokens = _DATE_TOKEN.findall(style.partition(";")[0])
    codes = {token.lower() for token in tokens}
    parts = []
    if isinstance(value, datetime.date) and any(code[0] in "yd" or code[:3] == "mmm" for code in codes):
        if codes & {"mmm", "mmmm"} or not codes & {"m", "mm"}:
            clock = next((at for at, token in enumerate(tokens) if token[0] in "hH"), len(tokens))
            parts.append("".join(_date_part(value, token) for token in tokens[:clock]).strip())
        else:
            parts.append(value.isoformat()[: 10 if codes & {"d", "dd"} else 7])
    if isinstance(value, datetime.datetime | datetime.time) and (not parts or codes & {"h", "hh"}):
        hour = (value.hour % 12 or 12) if "am/pm" in codes else value.hour
        text = f"{hour:0{1 + ('hh' in codes)}}:{value.minute:02}"
        text += f":{value.second:02}" * bool(codes & {"s", "ss"})
        is_midnight = parts and not (value.hour or value.minute or value.second)
        parts += [] if is_midnight else [text + (" AM", " PM")[value.hour >= 12] * ("am/pm" in codes)]
    return " ".join(parts) or value.isoformat()


def _date_part(value: datetime.date, token: str) -> str:
    names = {
        "d": str(value.day),
        "dd": f"{value.day:02}",
        "ddd": calendar.day_abbr[value.weekday()],
        "dddd": calendar.day_name[value.weekday()],
        "mmm": calendar.month_abbr[value.month],
        "mmmm": calendar.month_name[value.month],
        "yy": f"{value.year % 100:02}",
        "yyyy": str(value.year),
    }
    return names.get(token.lower(), _literal(token))
