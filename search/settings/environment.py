"""Settings of the whole process."""

import atexit
import gc
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

__all__ = ["collect_less_garbage", "environment", "on_signals"]


def collect_less_garbage() -> None:
    """Spare a process of our own the scans of its imported libraries, at the start and the end."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set variables inside the block, and put back what was there."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def on_signals(numbers: Iterable[int], handler: Callable[[int], object]) -> Iterator[None]:
    """Handle signals inside the block. Only the main thread can, so elsewhere nothing changes."""
    numbers = numbers if threading.current_thread() is threading.main_thread() else ()
    before = {each: signal.signal(each, lambda number, _: handler(number)) for each in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
