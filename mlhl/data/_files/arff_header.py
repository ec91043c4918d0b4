"""An ARFF file's declarations, and the two conventions that say which of them are labels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from defusedxml import DefusedXmlException, ElementTree

from mlhl.data._files.contents import plain_name
from mlhl.data._limits import check_limit
from mlhl.errors import InputError

QUOTED = r"""'[^'\\\n]*(?:\\.[^'\\\n]*)*'|"[^"\\\n]*(?:\\.[^"\\\n]*)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]++)\s*(\S.*)", re.IGNORECASE)
_NOMINAL = re.compile(rf"\{{((?:{QUOTED}|[^}}])*+)\}}")
_VALUE = re.compile(rf"{QUOTED}|[^,\s][^,]*")
_SPACED_VALUE = re.compile(rf"{QUOTED}|\S+")
_DATE = re.compile(rf"date\s+({QUOTED}|[^\s%]+)", re.IGNORECASE)
#: The letters of Java's date patterns, as ``strptime`` writes them.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "EEEE": "%A", "E": "%a"}
_DATE_FIELDS |= {"y": "%Y", "M": "%m", "d": "%d", "H": "%H", "h": "%I", "m": "%M", "s": "%S"}
_DATE_FIELDS |= {"S": "%f", "a": "%p", "z": "%Z", "Z": "%z", "X": "%z"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass
class Header:
    """What stands above ``@data``."""

    relation: str = ""
    names: list[str] = field(default_factory=list)
    #: The declared values of each nominal attribute, by position.
    nominal: dict[int, tuple[str, ...]] = field(default_factory=dict)
    #: The positions of string and date attributes.
    strings: list[int] = field(default_factory=list)
    #: The pattern of each date attribute, by name, as ``pandas.to_datetime`` takes it.
    dates: dict[str, str] = field(default_factory=dict)
    n_lines: int = 0


def unquote(token: str) -> str:
    """Return a name or value without its quotes and escapes."""
    token = token.strip()
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def read_header(lines: Iterator[str], path: Path) -> Header:
    """Read up to and including the ``@data`` line."""
    header = Header()
    types: dict[str, tuple[str, ...] | str | None] = {}
    for header.n_lines, line in enumerate(map(str.strip, lines), 1):
        if attribute := _ATTRIBUTE.match(line):
            name, declaration = attribute.groups()
            if declaration not in types:
                types[declaration] = _read_type(declaration)
            if (declared := types[declaration]) is None:
                raise InputError(
                    f"{path}, row {header.n_lines}: the type of {name} must be numeric, string, "
                    f"date or a list of values in braces; got {declaration[:60]!r}."
                )
            if isinstance(declared, tuple):
                header.nominal[len(header.names)] = declared
            elif declared != "number":
                header.strings.append(len(header.names))
            header.names.append(unquote(name).strip())
            if declared == "date":
                header.dates[header.names[-1]] = _date_pattern(declaration)
            check_limit(path, "columns", len(header.names))
        elif line.lower().startswith("@relation"):
            header.relation = re.sub(rf"({QUOTED})|%.*", r"\1", line)
        elif line.lower().startswith("@data") and header.names:
            return header
        elif line and not line.startswith("%"):
            raise InputError(
                f"{path}, row {header.n_lines}: expected '@attribute NAME TYPE' lines and then "
                f"'@data'; got {line[:60]!r}."
            )
    raise InputError(f"{path} has no @data line, so it is not a whole ARFF file.")


def _read_type(declaration: str) -> tuple[str, ...] | str | None:
    if nominal := _NOMINAL.match(declaration):
        listed = _VALUE if "," in re.sub(QUOTED, "", nominal[1]) else _SPACED_VALUE
        values = tuple(dict.fromkeys(map(unquote, listed.findall(nominal[1]))))
        return "number" if values == ("0", "1") else values or None
    word = re.split(r"[\s%]", declaration.lower())[0]
    if word in ("numeric", "real", "integer"):
        return "number"
    return word if word in ("string", "date") else None


def _date_pattern(declaration: str) -> str:
    if not (declared := _DATE.match(declaration)):
        return "ISO8601"

    def translated(part: re.Match[str]) -> str:
        return part[1] or _DATE_FIELDS.get(part[0]) or _DATE_FIELDS.get(part[2], part[0])

    return re.sub(r"'([^']+)'|([A-Za-z])\2*", translated, unquote(declared[1]).replace("%", "%%"))


def declared_labels(header: Header, path: Path) -> list[str]:
    """Return the labels that Mulan's XML file names or, without one, MEKA's ``-C`` option."""
    stem = plain_name(path).stem
    for name in (stem, re.sub(r"[-_.](train|test)\w*$", "", stem)):
        if (xml := path.with_name(f"{name}.xml")).is_file():
            return read_label_xml(xml)
    for flag in ("-C", "-c"):
        if option := re.search(rf"{flag}\s+(-?\d{{1,9}})\b", header.relation):
            count = int(option[1])
            return header.names[:count] if count >= 0 else header.names[count:]
    return []


def read_label_xml(path: Path) -> list[str]:
    """Return the names in a Mulan label file."""
    try:
        elements = ElementTree.parse(path).iter()
    except DefusedXmlException as error:
        raise InputError(f"{path} declares XML entities. Write the names out instead.") from error
    except (ElementTree.ParseError, OSError, LookupError, ValueError) as error:
        raise InputError(f"Cannot read the label file {path}: {error}.") from error
    names = [e.get("name", "").strip() for e in elements if e.tag.rpartition("}")[2] == "label"]
    if not names:
        raise InputError(f'{path} names no labels. It needs a <label name="..."/> for each.')
    return names
