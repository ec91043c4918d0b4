"""Free text, and the words or characters that it is cut into."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import regex

from mlhl.data._cells import Column, sample, strings

#: Scripts that put no spaces between words: Chinese, Japanese, Thai, Lao, Khmer and Burmese.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=Complex_Context}"
_RUN = regex.compile(rf"[{_UNSPACED}]+")
#: Korean has spaces, but joins a word to its endings, so its syllables count besides.
_RUN_OR_KOREAN = regex.compile(rf"[{_UNSPACED}]+|\p{{Hangul}}{{3,}}")
#: A word with its marks and with the end of C++ or C#, a flag, or an emoji or other symbol.
_WORD = regex.compile(
    rf"[[\p{{L}}\p{{N}}_]--[{_UNSPACED}]][\w--[{_UNSPACED}]]*+(?:(?:\+\+|#)(?!\w))?"
    r"|\p{Regional_Indicator}{2}|[\p{So}\p{Sc}\p{Extended_Pictographic}]",
    regex.V1,
)
_ASCII_WORD = regex.compile(r"\w++(?:(?:\+\+|#)(?!\w))?|\$", regex.ASCII)
_LETTER = regex.compile(r"\X")
_LONGEST_GRAM = 4


def count_words(cell: str) -> float:
    """Return about how many words a cell has. Without spaces, one is about two characters."""
    if cell.isascii():
        return len(cell.split())
    return len(_RUN.sub(" ", cell).split()) + sum(map(len, _RUN.findall(cell))) / 2


@dataclass(frozen=True)
class Text:
    """How a column of text is read. Called with a text, it returns that text's terms.

    >>> Text()("C++ और 東京 🙂")
    ['c++', 'और', '🙂', '東', '京', '東京']
    >>> Text("characters")("C=O")
    ['C', '=', 'O', 'C=', '=O', 'C=O']
    """

    #: Characters serve for strings that have no words, such as SMILES. They keep their case.
    terms: Literal["words", "characters"] = "words"

    @classmethod
    def decide(cls, column: Column) -> Self:
        """Return the reading that suits a training column."""
        return cls("words" if has_words(sample(column)) else "characters")

    def read(self, column: Column) -> Any:
        """Return the cells as Arrow strings, with ``""`` for an empty one."""
        cells = strings(column)
        return cells.fill_null("") if cells.null_count else cells

    def __call__(self, text: str) -> list[str]:
        if self.terms == "characters":
            return _grams(text, _LONGEST_GRAM)
        if text.isascii():
            return _ASCII_WORD.findall(text.lower())
        text = unicodedata.normalize("NFKC", text).casefold()
        terms: list[str] = _WORD.findall(text)
        for run in _RUN_OR_KOREAN.findall(text):
            # Thai and its neighbours come before U+2E80, and their words take more letters.
            terms += _grams(_LETTER.findall(run), 3 if run[0] < "\u2e80" else 2)
        return terms

    def describe(self) -> str:
        """Return what was decided, in words."""
        return f"cut into {self.terms}"


def has_words(cells: Sequence[str]) -> bool:
    """Tell whether enough cells have several words for words to be worth counting."""
    return not cells or bool(np.mean([count_words(cell) > 1 for cell in cells]) > 0.25)


def _grams(letters: Sequence[str], longest: int) -> list[str]:
    grams, found = list(letters), list(letters)
    for n in range(1, longest):
        grams = [gram + letter for gram, letter in zip(grams, letters[n:], strict=False)]
        found += grams
    return found
