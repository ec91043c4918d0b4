"""Time the ARFF reader against liac-arff on the sets under MLHL_DATA.

mlhl's time is for a finished data set, with its checks. The peer only parses the file.
"""

import bz2
import os
from functools import partial
from pathlib import Path

import arff
from common import print_table, seconds

from mlhl.data import load_dataset

FILES = {
    "yeast/yeast-train.arff": arff.DENSE,
    "scene/scene-train.arff": arff.DENSE,
    "birds/birds-train.arff": arff.DENSE,
    "genbase/genbase-train.arff": arff.DENSE,
    "bibtex/bibtex-train.arff": arff.COO,
    "tmc2007-500/tmc2007-500-train.arff": arff.COO,
    "formats/Imdb.arff.bz2": arff.COO,
}


def read_with_peer(path: Path, layout: int) -> None:
    """Parse a file with liac-arff."""
    with (bz2.open if path.suffix == ".bz2" else open)(path, "rt") as file:
        arff.load(file, encode_nominal=True, return_type=layout)


def compare(name: str) -> list[str]:
    """Return the best of three runs of each reader."""
    path = Path(os.environ["MLHL_DATA"], name)
    ours = seconds(partial(load_dataset, path))
    peer = seconds(partial(read_with_peer, path, FILES[name]))
    return [path.name, f"{ours:.3f}", f"{peer:.3f}", f"{peer / ours:.1f}"]


if __name__ == "__main__":
    print_table(["File", "mlhl (s)", "liac-arff (s)", "Ratio"], map(compare, FILES))
