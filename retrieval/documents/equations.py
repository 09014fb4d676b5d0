"""Equations, in Office's markup or in MathML, to one line that keeps their meaning: (a+b)/2, x²."""

from typing import Any

from .inline import lowered, raised

_TOKENS = {"t", "mi", "mn", "mo", "ms", "mtext"}
_UNSHOWN = {"annotation", "annotation-xml", "mphantom", "del"}
_DEEPEST_EQUATION = 100


def equation_text(element: Any, depth: int = 0) -> str:
    name = _name(element)
    if name in _UNSHOWN:
        return ""
    if name in _TOKENS or not len(element):
        return str(element.text or "").strip("\n")
    if depth > _DEEPEST_EQUATION:
        return " ".join(element.itertext())
    children = [child for child in element if not _name(child).endswith("Pr")]
    parts = [equation_text(child, depth + 1) for child in children]
    match name, parts:
        case "f" | "mfrac", [top, bottom]:
            return f" {_grouped(top)}/{_grouped(bottom)}"
        case "sSup" | "msup", [base, power]:
            return base + _script(power, "^")
        case "sSub" | "msub" | "munder" | "limLow", [base, index]:
            return base + _script(index, "_")
        case "sSubSup" | "msubsup" | "munderover", [base, index, power]:
            return base + _script(index, "_") + _script(power, "^")
        case ("rad", [degree, base]) | ("mroot", [base, degree]):
            return f"{raised(degree, '')}√{_grouped(base)}"
        case "msqrt", _:
            return f"√{_grouped(''.join(parts))}"
        case "nary", [low, high, body]:
            return f"{_sign(element, 'chr', '∫')}{_script(low, '_')}{_script(high, '^')} {body}"
        case "d" | "mfenced", _:
            inside = _sign(element, "sepChr", "|" if name == "d" else ",").join(parts)
            return _sign(element, "begChr", "(") + inside + _sign(element, "endChr", ")")
        case "m" | "eqArr" | "mtable" | "oMathPara", _:
            return "; ".join(parts)
        case "mr" | "mtr" | "func" | "sPre", _:
            return " ".join(parts)
    return "".join(parts)


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _grouped(text: str) -> str:
    text = text.strip()
    return text if text.replace(".", "").isalnum() else f"({text})"


def _script(text: str, sign: str) -> str:
    """After a letter, so that nothing is taken for a footnote's mark."""
    return (raised if sign == "^" else lowered)(text.strip(), "x")


def _sign(element: Any, name: str, default: str) -> str:
    found = element.find(f"{{*}}{_name(element)}Pr/{{*}}{name}")
    return default if found is None else str(next(iter(found.values()), ""))
