"""Pretrained sentence embeddings."""

import functools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from mlhl.errors import InputError
from mlhl.typing import Array

DEFAULT_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass
class Embedder:
    """A sentence-transformers model. Called with texts, it returns rows of length 1.

    Attributes
    ----------
    source : str
        The model's name on the Hugging Face hub, or its folder.
    revision : str or None
        Its commit on the hub. None for a folder.
    """

    packages: ClassVar = ("sentence-transformers", "torch", "transformers")

    source: str
    revision: str | None = None

    @classmethod
    def find(cls, source: str) -> Self:
        """Take a folder, or else pin the present revision of a model on the hub."""
        _check_installed()
        if (folder := Path(source).expanduser()).is_dir():
            return cls(str(folder.resolve()))
        from huggingface_hub import hf_hub_download

        try:
            return cls(source, Path(hf_hub_download(source, "config.json")).parent.name)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--embed {source} is neither a folder nor a model that the Hugging Face hub "
                f"gives: {_first_line(error)}"
            ) from error

    def __call__(self, texts: Sequence[str]) -> Array:
        cells = [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]
        model = _load(self.source, self.revision)
        rows = model.encode(cells, normalize_embeddings=True, show_progress_bar=False)
        return np.where([[bool(cell)] for cell in cells], rows, 0)


@functools.lru_cache(maxsize=1)
def _load(source: str, revision: str | None) -> Any:
    """Return the model, on a GPU if this process has one."""
    _check_installed()
    from sentence_transformers import SentenceTransformer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    try:
        # In half precision, an embedding would depend visibly on the texts that share its batch.
        return SentenceTransformer(source, revision=revision).float()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the embeddings {source}: {_first_line(error)}") from error


def _check_installed() -> None:
    if not find_spec("sentence_transformers"):
        raise InputError('Embeddings need an extra. Install it with: pip install "mlhl[embed]"')


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
