"""The numbers of list items, in the styles that HTML's `type` names."""

_NUMERALS = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_NUMERALS |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_MAX_ROMAN = 3999


def numeral(number: int, style: str) -> str:
    """`style` is how the first number is written: "1", "a", "A", "i" or "I"."""
    text = ""
    if style in ("a", "A") and number > 0:
        while number:
            number, letter = divmod(number - 1, 26)
            text = chr(ord("a") + letter) + text
    elif style in ("i", "I") and 0 < number <= _MAX_ROMAN:
        for letters, value in _NUMERALS.items():
            times, number = divmod(number, value)
            text += letters * times
    else:
        return str(number)
    return text.upper() if style.isupper() else text
