"""The entry point of the ``mlhl`` command."""

import os
import sys
from pathlib import Path


def main() -> int:
    """Run the command from the ``search`` package that was installed beside this file.

    A user's own ``search.py`` would be found first if its folder is on ``PYTHONPATH``, which is
    where ``ray job submit`` puts the working folder.
    """
    # Idle threads of OpenBLAS spin for 2 ** n cycles, on cores that our own threads need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    sys.path.insert(0, str(Path(__file__).parent))
    from search import cli
    from search.settings.environment import collect_less_garbage

    del sys.path[0]
    collect_less_garbage()
    return cli.main()
