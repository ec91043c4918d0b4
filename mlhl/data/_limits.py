"""How large an input may be."""

from mlhl.errors import InputError

LIMITS = {
    "rows": 5_000_000,
    "columns": 1_000_000,
    "labels": 10_000,
    "cells": 200_000_000,
    "label cells": 2_000_000_000,
    "label cells to score": 500_000_000,
    "bytes when decompressed": 2**30,
    "characters in a line": 2**25,
}


def check_limit(source: object, what: str, count: int) -> None:
    """Refuse ``source`` if it has more of ``what`` than is allowed."""
    if count > LIMITS[what]:
        raise InputError(
            f"{source} is too large: it has more than {LIMITS[what]:,} {what}. Use a part of it."
        )
