"""The benchmark sets that are known by name."""

import importlib.util
import os
from pathlib import Path

import numpy as np

from mlhl.data._cells import to_floats
from mlhl.data._files.formats import read_sheet
from mlhl.data._sheet import Sheet
from mlhl.errors import InputError, suggest

NAMED_SETS = (
    "bibtex",
    "birds",
    "emotions",
    "enron",
    "flags",
    "genbase",
    "medical",
    "scene",
    "tmc2007-500",
    "yeast",
)
MULAN_URL = (
    "https://raw.githubusercontent.com/tsoumakas/mulan/"
    "43f6389095ad71984264db4387a8074b22bc7d4a/data/multi-label"
)
#: river's copy of yeast has the published test rows first.
_YEAST_ROWS = {"test": slice(917), "train": slice(917, None)}


def is_named(source: object) -> bool:
    """Tell whether ``source`` is the name of a benchmark set, and not of a file."""
    return isinstance(source, str) and source in NAMED_SETS and not Path(source).is_file()


def existing(source: str | os.PathLike[str]) -> Path:
    """Return the path of a file or folder, or refuse what may be a misspelt name of a set."""
    path = Path(source)
    if not path.exists():
        hint = "" if path.suffix else f" Nor is it a named set. {suggest(str(path), NAMED_SETS)}"
        raise InputError(f"There is no file {path}.{hint}")
    return path


def read_named(name: str, split: str) -> Sheet:
    """Read one published split of a set, from the first place that has it."""
    files = (f"{name}-{split}.arff", f"{name}.xml")
    if (root := os.environ.get("MLHL_DATA")) and _holds(Path(root, name), files):
        return read_sheet(Path(root, name, files[0]))

    import pooch

    cache = Path(pooch.os_cache("mlhl"), name)
    if name == "yeast" and not _holds(cache, files) and (packaged := _packaged_yeast()):
        sheet = read_sheet(packaged).take(_YEAST_ROWS[split])
        matrix = np.column_stack([to_floats(column.cells) for column in sheet.columns.values()])
        return Sheet(sheet.source, sheet.names, sheet.n_rows, matrix, labels=sheet.match("Class*"))

    store = pooch.create(cache, f"{MULAN_URL}/{name.removesuffix('-500')}/")
    store.load_registry(Path(__file__).with_name("registry.txt"))
    try:
        paths = [store.fetch(file) for file in files]
    except (OSError, ValueError) as error:
        extra = ", or install mlhl[examples]" if name == "yeast" else ""
        raise InputError(
            f"Cannot download {name!r} ({error}). Put {' and '.join(files)} in a folder "
            f"DIR/{name} and set MLHL_DATA=DIR{extra}."
        ) from error
    return read_sheet(Path(paths[0]))


def _holds(folder: Path, files: tuple[str, ...]) -> bool:
    return all((folder / file).is_file() for file in files)


def _packaged_yeast() -> Path | None:
    """Return river's copy of yeast, without the slow import of river."""
    spec = importlib.util.find_spec("river")
    if spec is None or spec.origin is None:
        return None
    path = Path(spec.origin).parent / "datasets" / "yeast.csv.gz"
    return path if path.is_file() else None
