"""Tune, score and export multi-label classifiers."""

import argparse
import errno
import importlib
import os
import sys
import time
import traceback
from collections.abc import Sequence

from mlhl.errors import InputError
from search.settings.credentials import redact

__all__ = ["main"]

COMMANDS = ("search", "compare", "export", "predict", "describe", "ui")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the ``mlhl`` command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="mlhl", description=__doc__)
    parser.set_defaults(started=time.monotonic())
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"search.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        args.run(args)
    except InputError as error:
        return _fail(str(error), 2)
    except BrokenPipeError:
        return 141
    except Exception as error:
        if _is_full_disk(error):
            return _fail("The disk is full. Free some space; --resume continues a search.", 1)
        if isinstance(error, OSError):
            return _fail(str(error), 2)
        raise
    except KeyboardInterrupt:
        return _fail("Interrupted.", 130)
    return 0


def _is_full_disk(error: Exception) -> bool:
    """Libraries such as shutil and MLflow keep only the text of the system's error."""
    chain = "".join(traceback.format_exception(error))
    return any(os.strerror(number) in chain for number in (errno.ENOSPC, errno.EDQUOT))


def _fail(message: str, status: int) -> int:
    print(f"mlhl: {redact(message)}", file=sys.stderr)
    return status
