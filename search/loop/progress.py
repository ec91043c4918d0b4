"""What a search shows while it runs."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import rich.progress
from rich.console import Console

from search.loop.budget import Budget
from search.record.trial import Trial

__all__ = ["Progress", "TerminalProgress"]

logger = logging.getLogger("mlhl")

_SECONDS_BETWEEN_LINES = 15


class Progress:
    """Sends notes to the ``mlhl`` logger, and shows nothing."""

    @contextmanager
    def showing(self, metric: str, data: Mapping[str, Any], budget: Budget) -> Iterator[None]:
        """Span a search. ``data`` is that entry of ``result.json``."""
        yield

    def note(self, text: str) -> None:
        """Say something that the user should know."""
        logger.warning(text)

    def status(self, text: str) -> None:
        """Name the present step."""

    def update(self, trials: int, best: Trial | None) -> None:
        """Show how far the trials are."""


class TerminalProgress(Progress):
    """A bar on a terminal, or a line now and then in a log. Both go to standard error."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            rich.progress.BarColumn(bar_width=20),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("Starting the workers", total=1)
        self._printed = time.monotonic()

    @contextmanager
    def showing(self, metric: str, data: Mapping[str, Any], budget: Budget) -> Iterator[None]:
        self._budget, self._metric = budget, metric
        self.note(
            f"Searching {data['name']} for the best {self._metric}: {data['rows']:,} training "
            f"rows, {data['test_rows']:,} test rows, {len(data['label_names'])} labels."
        )
        with self._bar:
            yield

    def note(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def status(self, text: str) -> None:
        self._bar.update(self._task, description=text)

    def update(self, trials: int, best: Trial | None) -> None:
        budget = self._budget
        done = min(max(trials / budget.trials, budget.elapsed / budget.seconds), 1)
        parts = [f"{trials:,} trials"]
        if best is not None:
            parts.append(f"best {self._metric} {best.score:.4f}")
        if done:
            minutes, seconds = divmod(math.ceil(budget.elapsed * (1 - done) / done), 60)
            parts.append(f"{minutes}:{seconds:02} left")
        text = ", ".join(parts)
        self._bar.update(self._task, description=text, completed=done)
        if self._bar.disable and time.monotonic() - self._printed > _SECONDS_BETWEEN_LINES:
            self._printed = time.monotonic()
            self.note(text)
