"""Cut large arrays into parts whose copies take little memory."""

__all__ = ["batches"]

_CELLS_AT_ONCE = 1_000_000


def batches(n_lines: int, length: int, *, cells: int | None = None) -> list[slice]:
    """Return at least one slice of lines of this length, each with about so many ``cells``."""
    step = 1 + (cells or _CELLS_AT_ONCE) // max(length, 1)
    return [slice(start, start + step) for start in range(0, max(n_lines, 1), step)]
