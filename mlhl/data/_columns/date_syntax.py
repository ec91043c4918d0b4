"""How one date or time is written."""

import math
import re
import unicodedata
from datetime import date

#: The orders in which day, month and year may stand.
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

#: In English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = (
    "january januar janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTHS = {
    spelling: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in {name, name[:3], name[:4]} - {"jui"}
}
#: Hours ahead of UTC. Names that several zones share have their North American meaning.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_FILLERS = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?|(?<=\d)(st|nd|rd|th|er)\b|\b(of|at|de)\b|,"
)
_IN_DIGITS = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})\.?")
_MONTH_ALONE = re.compile(r"(?P<year>[12]\d{3})[-/](?P<month>\d\d)|(\d\d?)/([12]\d{3})")
#: What stands before a time's first colon, and what comes after it.
_DAY_AND_HOUR = re.compile(r"(?P<day>.*?)(?:^|[\st_])(?P<hour>\d\d?)")
_DAY_AND_HALF = re.compile(rf"{_DAY_AND_HOUR.pattern}\s*(?P<half>[ap])\.?m\.?")
_REST_OF_TIME = re.compile(
    r"""(?P<minute>[0-5]\d)(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?
    \s*(?P<name>[a-z]*)\s*(?:(?P<sign>[+-])(?P<zone>\d\d?):?(?P<zone_minute>\d\d)?)?
    (?P<year>\ \d{4})?""",
    re.VERBOSE,
)
#: Two digits stand for a year before this one, as they do in current spreadsheets.
_YEARS_END = 2050


def _day(year: str, month: str | int, day: str | int) -> date | None:
    if len(year) not in (2, 4) or len(str(day)) > 2:
        return None
    number = int(year) if len(year) == 4 else _YEARS_END - 1 - (_YEARS_END - 1 - int(year)) % 100
    try:
        return date(number, int(month), int(day))
    except ValueError:
        return None


def days_in_each_order(text: str) -> tuple[date | None, ...]:
    """Return the day that a text means in each of the `ORDERS`.

    >>> [str(day) for day in days_in_each_order("13/02/2024")]
    ['2024-02-13', 'None', 'None']
    """
    text = re.sub(r"\s*[年月년월]\s*", "-", text.lower()).rstrip("日일 ")
    text = _FILLERS.sub(" ", text.strip()).strip()
    if digits := _IN_DIGITS.fullmatch(text):
        a, mark, b, c = digits.groups()
        if len(a) == 4:
            return (_day(a, b, c),) * len(ORDERS)
        if mark == "." and len(a + b + c) < 6:  # A version, such as 1.2.10.
            return (None,) * len(ORDERS)
        return _day(c, b, a), _day(c, a, b), _day(a, b, c)
    return (day_in_one_order(text),) * len(ORDERS)


def day_in_one_order(text: str) -> date | None:
    """Return the day of a text that names its month, has no day, or is eight digits."""
    if alone := _MONTH_ALONE.fullmatch(text):
        return _day(alone["year"] or alone[4], alone["month"] or alone[3], 1)
    if len(text) == 8 and text.isdecimal():
        return _day(text[:4], text[4:6], text[6:])
    words = re.findall(r"\d+|[^\d\s./-]+", text)
    numbers = [word for word in words if word.isdecimal()]
    names = [word for word in words if not word.isdecimal()]
    if len(names) != 1 or (month := _MONTHS.get(names[0])) is None:
        return None
    match numbers:
        case [year] if len(year) == 4:
            return _day(year, month, 1)
        case [year, day] if len(year) == 4:
            return _day(year, month, day)
        case [day, year]:
            return _day(year, month, day)
    return None


def _half(letter: str | None) -> int:
    """Return 1 for a.m., 2 for p.m., and 0 for a clock of 24 hours."""
    return " ap".index(letter or " ")


def before_colon(text: str, has_colon: bool, year: str) -> tuple[str, float, int]:
    """Return the day's text, the hour, which is NaN if it is wrong, and the half of the day."""
    text = unicodedata.normalize("NFKC", text).lower()
    if found := (_DAY_AND_HOUR if has_colon else _DAY_AND_HALF).fullmatch(text):
        half = _half(found.groupdict().get("half"))
        return (found["day"] + year).strip(), float(found["hour"]), half
    return text, math.nan if has_colon else 0, 0


def after_colon(text: str) -> tuple[float, int, str]:
    """Return the seconds to add to the hour for UTC, the half of the day, and any year."""
    if not (found := _REST_OF_TIME.fullmatch(text.lower())) or found["name"] not in {"", *_ZONES}:
        return math.nan, 0, ""
    seconds = 60 * int(found["minute"]) + float((found["second"] or "0").replace(",", "."))
    seconds -= 3600 * _ZONES.get(found["name"], 0)
    if found["sign"]:
        ahead = 3600 * int(found["zone"]) + 60 * int(found["zone_minute"] or 0)
        seconds -= ahead if found["sign"] == "+" else -ahead
    return seconds, _half(found["half"]), found["year"] or ""
