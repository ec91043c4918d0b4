"""Tune, score and export multi-label classifiers."""

import argparse
import importlib
import signal
import sys
import time
from collections.abc import Sequence

from mlhl.errors import InputError, is_full_disk
from search.settings.credentials import redact
from search.settings.environment import on_signals

__all__ = ["main", "make_parser"]

COMMANDS = ("search", "compare", "export", "predict", "evaluate", "refit", "describe", "ui")


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. Each sets ``run`` to its function."""
    parser = argparse.ArgumentParser(prog="mlhl", description=__doc__)
    parser.set_defaults(started=time.monotonic())
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"search.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the ``mlhl`` command, and return its exit status."""
    args = make_parser().parse_args(argv)
    try:
        # Leaving by an exception removes the temporary files.
        with on_signals([signal.SIGTERM], lambda number: sys.exit(128 + number)):
            args.run(args)
    except InputError as error:
        return _fail(str(error), 2)
    except BrokenPipeError:
        return 141
    except Exception as error:
        if is_full_disk(error):
            return _fail("The disk is full. Free some space; --resume continues a search.", 1)
        if isinstance(error, OSError):
            return _fail(str(error), 2)
        raise
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"mlhl: {redact(message)}", file=sys.stderr)
    return status
