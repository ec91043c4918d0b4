"""How much a search may still do."""

import math
import signal
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager

from search.settings.config import SearchConfig
from search.settings.environment import on_signals

__all__ = ["Budget"]

#: The workers' time that one trial may take when there is no time budget.
DEFAULT_TRIAL_SECONDS = 3600.0
#: A launcher that forwards signals to its child delivers one Ctrl-C twice, within this time.
_ECHO_SECONDS = 1.0
#: What the task of `Budget.slowness` takes on a machine that the estimates suit, and its runs.
_USUAL_SECONDS, _MOST_PACES = 0.0017, 30


class Budget:
    """Counts trials and seconds over all runs in one folder.

    Parameters
    ----------
    config : SearchConfig
    started : float
        When this run began, by `time.monotonic`.
    spent : float
        The seconds that earlier runs took.
    """

    def __init__(self, config: SearchConfig, started: float, spent: float = 0.0) -> None:
        self.trials = config.trials or sys.maxsize
        self.seconds = config.seconds or math.inf
        self.timed = config.seconds is not None
        self.interrupted = self._aborted = False
        self._trial_time = config.trial_time
        self._origin = started - spent
        self._paces: list[float] = []
        self._paced = -math.inf

    @property
    def elapsed(self) -> float:
        """The seconds used."""
        return time.monotonic() - self._origin

    @property
    def left(self) -> float:
        """The seconds that remain."""
        return self.seconds - self.elapsed

    def slowness(self) -> float:
        """Return the factor by which this machine takes longer than estimates of time say.

        A small task is timed now and then. The quickest run counts, as the workers disturb it.
        """
        if not self.timed:
            return 1.0
        if (now := time.monotonic()) > self._paced + 1 and len(self._paces) < _MOST_PACES:
            task = timeit.Timer(lambda: sorted(map(str, range(20_000))), timer=time.thread_time)
            self._paces, self._paced = [*self._paces, min(task.repeat(3, number=1))], now
        return min(self._paces) / _USUAL_SECONDS

    def is_over(self) -> bool:
        """Whether the time is up, or the user has asked to stop."""
        return self.interrupted or self.left <= 0

    def trial_limit(self, slots: int) -> float:
        """Return the workers' time after which a trial is stopped."""
        share = max(self.seconds * max(slots, 1) / 4, 30.0) if self.timed else DEFAULT_TRIAL_SECONDS
        return self._trial_time or share

    def affordable(self, slots: int, n_folds: int, reserve: float) -> float:
        """Return the workers' time that a new fit should be expected to stay within."""
        return min(self.trial_limit(slots) / 2, (self.left - reserve) * min(slots / 2, n_folds))

    @contextmanager
    def stopping_on_signals(self, *, abort: bool) -> Iterator[None]:
        """Make Ctrl-C or SIGTERM end the trials but not the search. A second Ctrl-C aborts.

        With ``abort`` the first does, even if an estimator catches it, as scikit-learn's MLP does.
        """
        first = math.inf

        def interrupt(number: int) -> None:
            nonlocal first
            self.interrupted, first = True, min(first, time.monotonic())
            if abort or (number == signal.SIGINT and time.monotonic() - first > _ECHO_SECONDS):
                self._aborted = True
                raise KeyboardInterrupt

        with on_signals([signal.SIGINT, *([] if abort else [signal.SIGTERM])], interrupt):
            yield
            self.raise_if_aborted()

    def raise_if_aborted(self) -> None:
        """Raise a Ctrl-C again that somebody else's code has caught."""
        if self._aborted:
            raise KeyboardInterrupt
