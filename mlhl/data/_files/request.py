"""What a reader is told besides the file."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from mlhl.errors import InputError


@dataclass(frozen=True)
class Request:
    """The user's options for one file, and what the training file says about it."""

    encoding: str | None = None
    #: Whether the first row holds the names. None leaves that to the reader.
    header: bool | None = None
    #: The features of the model that the rows are for.
    features: Sequence[str] = ()
    #: Whether one of those is a number, so that a row without any number is not data.
    has_numbers: bool = False
    #: Whether the training file had no header.
    headerless: bool = False
    #: The training file's `Sheet.form`, its delimiter, and the widths of a row without names.
    form: str | None = None
    delimiter: str | None = None
    widths: Sequence[int] = ()
    #: True if the rows are to be answered: they come in parts, and the empty ones count. False
    #: if they are to be kept: they come at once, within the limits on size.
    streaming: bool = False

    def __post_init__(self) -> None:
        try:
            if self.encoding is not None:
                "".encode(codecs.lookup(self.encoding).name)
        except LookupError:
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Give a name that Python knows, such as "
                "cp1252, utf-16 or shift_jis."
            ) from None
