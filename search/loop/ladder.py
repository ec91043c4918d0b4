"""Successive halving over rows: try settings on a sample, and give the good ones more."""

from collections.abc import Iterator

import numpy as np

from mlhl.params import TRAIN_ROWS, Params, without_size
from search.record.history import Fit, History
from search.space import Space

__all__ = ["Ladder"]

#: A rung has this many times the rows of the one below, and gets a third of its settings.
GROWTH, PROMOTED = 4, 3
#: On fewer rows than this, the order of the settings says little about that on all.
FEWEST_ROWS, ROWS_PER_LABEL = 2500, 4
#: Samples are used if the time allows fewer first fits than this, and are cut until it allows more.
_FEW_FITS, _ENOUGH_FITS = 10, 40
_LEAD = 3


class Ladder:
    """The sizes that fits train on. The top rung, ``None``, is all rows of a fold.

    A fit competes for promotion only with those of its own size, and none waits for a rung to
    fill, as in ASHA (Li et al., 2020).

    Parameters
    ----------
    space : Space
    history : History
        A search that has begun keeps its lowest rung.
    fold_seconds : float
        The workers' time that the search has for each fold.
    """

    def __init__(self, space: Space, history: History, fold_seconds: float) -> None:
        self._history, lead = history, space.portfolio()[:_LEAD]

        def fits_allowed(rows: int) -> float:
            costs = [space.seconds(params | {TRAIN_ROWS: rows}) or 0 for params in lead]
            return fold_seconds / max(float(np.mean(costs)), 1e-9)

        sizes, fewest = [space.shape.rows], max(FEWEST_ROWS, ROWS_PER_LABEL * space.shape.labels)
        lowest = min((fit.rows or sizes[0] for fit in history.fits.values()), default=None)
        while sizes[0] // GROWTH >= fewest and (
            sizes[0] > lowest
            if lowest
            else fits_allowed(sizes[0]) < (_ENOUGH_FITS if sizes[1:] else _FEW_FITS)
        ):
            sizes.insert(0, sizes[0] // GROWTH)
        self.rungs: list[int | None] = [*sizes[:-1], None]

    def first(self, params: Params) -> Params:
        """Return a setting on the lowest rung."""
        return _on(self.rungs[0], params)

    def is_first(self, fit: Fit) -> bool:
        """Tell whether a fit is on the lowest rung."""
        return fit.rows == self.rungs[0]

    def promotions(self) -> Iterator[Params]:
        """Yield the settings that have earned the next rung, the highest rung first."""
        for rung in reversed(range(len(self.rungs) - 1)):
            fits = self._history.fits.values()
            ranked = [fit for fit in fits if fit.first and fit.rows == self.rungs[rung]]
            if len(ranked) < (2 if rung else PROMOTED):
                continue
            ranked.sort(key=lambda fit: -fit.value)
            # Another kind of model may gain more from rows than the leader does.
            rival = [fit for fit in ranked if fit.model != ranked[0].model][:1]
            for fit in (*ranked[: max(len(ranked) // PROMOTED, 1)], *rival):
                yield _on(self.rungs[rung + 1], fit.params)


def _on(rows: int | None, params: Params) -> Params:
    return params | {TRAIN_ROWS: rows} if rows else without_size(params)
