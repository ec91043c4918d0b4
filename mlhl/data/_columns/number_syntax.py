"""How one number is written, with its unit and its bound."""

import re
import unicodedata
from typing import NamedTuple

#: Bits that say which mark a cell has if it is a decimal mark, and whether it may as well
#: separate thousands, as in 1.250.
POINT, COMMA, DOUBTFUL = 1, 2, 4
MARKS = {".": POINT, ",": COMMA}
MARK_NAMES = {".": "point", ",": "comma"}

_MONEY = r"(?:[A-Z]{0,2}[$€£¥₹₽₩₺₪]|USD|EUR|GBP|CHF|JPY)"
_CELL = re.compile(
    rf"""(?P<bound>[<>]=?|[≤≥~≈])?\s*(?P<open>\()?(?P<sign>[-+])?
    (?:(?P<money>{_MONEY})\s*(?P<inner_sign>-)?)?
    (?P<digits>[.,]?\d++(?:[.,'’ ]\d++)*+[.,]?)(?P<exponent>[eE][+-]?\d+)?\s*
    (?P<unit>%|{_MONEY}|{_MONEY}?(?:/?[^\W\d_]|°)[\w°/^]{{0,15}}(?:\ [^\W\d_]{{1,8}})?)?\.?
    (?P<tail>[-+])?(?(open)\))""",
    re.VERBOSE,
)
#: Plain digits whose mark is doubtful.
IN_DOUBT = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_BOUNDS = {"<=": "<", "≤": "<", ">=": ">", "≥": ">", "≈": "~"}


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    three = rf"[{thousands}'’ ]\d{{3}}"
    indian = rf"[1-9]\d?([{thousands}]\d\d)+{three}"
    grouped = rf"[1-9]\d{{0,2}}({three})+|{indian}"
    return re.compile(rf"(\d+|{grouped})([{decimal}]\d*)?|[{decimal}]\d+")


_WITH_POINT, _WITH_COMMA = _grammar(".", ","), _grammar(",", ".")


class Written(NamedTuple):
    """A number as it was written. A doubtful mark is taken as a decimal mark."""

    value: float
    marks: int = 0
    unit: str = ""
    bound: str = ""


def parse(cell: str) -> Written | None:
    """Return what a trimmed cell says, or None if it is no number.

    >>> parse("<1.250,5 mg")
    Written(value=1250.5, marks=2, unit='mg', bound='<')
    """
    # NFKC turns full-width digits and no-break spaces into plain ones, but also 10² into 102.
    if not cell.isascii():
        if re.search(r"\d[²³¹⁰-⁹]", cell):
            return None
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if not (found := _CELL.fullmatch(cell)):
        return None
    digits, unit, tail = found["digits"], found["unit"] or "", found["tail"]
    point, comma = _WITH_POINT.fullmatch(digits), _WITH_COMMA.fullmatch(digits)
    if not (point or comma) or (tail == "-" and len(digits) == 1):  # "2-" is a grade.
        return None
    if point and comma:
        marks = POINT | DOUBTFUL if "." in digits else COMMA | DOUBTFUL if "," in digits else 0
    else:
        marks = POINT if point else COMMA
    plain = re.sub(r"[.'’ ]" if marks & COMMA else r"[,'’ ]", "", digits).replace(",", ".")
    value = float(plain + (found["exponent"] or ""))
    if found["open"] or "-" in (found["sign"], found["inner_sign"], tail):
        value = -value
    if unit == "%":
        value, unit = value / 100, ""
    bound = ">" if tail == "+" else _BOUNDS.get(found["bound"], found["bound"] or "")
    return Written(value, marks, (found["money"] or "") + unit, bound)


def is_money(unit: str) -> bool:
    """Tell whether a unit is a currency."""
    return bool(re.fullmatch(_MONEY, unit))
