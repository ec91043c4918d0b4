"""The error that stands for a user's mistake."""

import difflib
import errno
import os
import traceback
from collections.abc import Callable, Collection, Iterable, Sequence

__all__ = ["InputError", "check_choice", "check_keys", "is_full_disk", "listing", "suggest"]


class InputError(ValueError):
    """A file, setting or request that cannot be used. The message names the cause and the fix."""


def is_full_disk(error: BaseException) -> bool:
    """Tell from an error's text, since shutil and MLflow keep no more of the system's error."""
    chain = "".join(traceback.format_exception(error))
    return any(os.strerror(number) in chain for number in (errno.ENOSPC, errno.EDQUOT))


def listing(names: Sequence[str], show: Callable[[str], str] = repr) -> str:
    """Return the first few names, quoted, and how many more there are."""
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(map(show, names[:8])) + more


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence with the known name nearest to ``name``, or else a list of the known."""
    names = list(known)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    more = ", ..." if len(names) > 25 else ""
    return f"Choose from: {', '.join(names[:25])}{more}."


def check_choice(name: str, value: object, allowed: Collection[str]) -> None:
    """Refuse a parameter that is not one of ``allowed``, naming the nearest that is."""
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"Unknown {name} {value!r}. {suggest(str(value), allowed)}")


def check_keys(keys: Iterable[object], known: Collection[str], where: str) -> None:
    """Refuse a key that is not ``known``, naming the nearest that is."""
    for key in keys:
        if str(key) not in known:
            raise InputError(f"Unknown key {key!r} in {where}. {suggest(str(key), known)}")
