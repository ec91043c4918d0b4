"""Small searches, and the means to run them as processes that can be signalled."""

import json
import multiprocessing
import os
import random
import time
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml

from search import cli
from search.execute.backend import LocalBackend
from search.record.folder import Folder
from search.run import conduct
from search.settings.config import SearchConfig

# Importing the libraries takes longer than these searches, so commands fork from one that has.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["search.run", "search.report.summary", "search.execute.ray_backend", "mlflow.pyfunc"]
)


class Unpunctual(LocalBackend):
    """Several workers in this process, whose stages end in a seeded, random order."""

    def __init__(self, workers, seed):
        self._workers, self._rng = workers, random.Random(seed)

    def slots(self):
        return self._workers

    def wait(self, tasks, timeout):
        return [task for task in tasks if self._rng.random() < 0.3]


def moods(*names, sharpness=(1.0,)):
    """Return the settings of a grid with one trial for each mood and sharpness, in order."""
    model = {"estimator": "moody.Moody", "strategy": "multilabel"}
    model |= {"mood": list(names), "sharpness": list(sharpness)}
    space = {"low_level": {"moody": model}, "scaling": "none", "graph": "none"}
    return {"space": space, "sampler": "grid", "trials": 100, "modules": str(Path(__file__).parent)}


def write_data(file, rows=80, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    Y = (X[:, :3] + rng.normal(size=(rows, 3)) > 0).astype(int)
    features = pd.DataFrame(X).add_prefix("x")
    features.join(pd.DataFrame(Y).add_prefix("y")).to_csv(file, index=False)


def settings(**changes):
    space = {"low_level": ["br-nb", "kernel-ridge"], "graph": "none", "rule": "tau"}
    return {
        "data": "data.csv",
        "labels": "y*",
        "folds": 2,
        "trials": 12,
        "workers": 0,
        "tracking": False,
        "out": "out",
        "space": space,
    } | changes


def search(*, resume=False, files=False, executor=None, progress=None, **changes):
    """Search in this process."""
    config = SearchConfig(**settings(**changes))
    return conduct(config, resume=resume, files=files, executor=executor, progress=progress)


def course(out):
    """Return what a search did, without its times."""
    folder = Folder(out)
    result = json.loads(folder.result.read_text())
    trials = [(each.number, each.params, each.score) for each in folder.trials()]
    return trials, result["best_params"], result["cv_score"], result["test"]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


class Command:
    """``mlhl search`` as the leader of a new session. Leaving the block kills what is left."""

    def __init__(self, *flags, prepare=None, **changes):
        name = uuid.uuid4().hex
        self._log = Path(f"{name}.log").resolve()
        Path(f"{name}.yaml").write_text(yaml.safe_dump(settings(**changes), sort_keys=False))
        # Every process that it starts inherits this, even one that outlives it.
        self._mark = {"MLHL_TEST_COMMAND": name}
        argv = ["search", f"{name}.yaml", *flags]
        self._process = _PROCESSES.Process(
            target=_main, args=(argv, os.environ | self._mark, self._log, prepare)
        )
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        for process in self.offspring():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def wait(self):
        """Return the exit status, and all that was printed."""
        self._process.join(120)
        return self._process.exitcode, self._log.read_text()

    def until(self, condition):
        """Wait for something that must happen while the command runs."""
        until(lambda: condition() or not self._process.is_alive())
        assert self._process.is_alive(), self._log.read_text()

    def offspring(self):
        return [
            each
            for each in psutil.process_iter(["environ", "cmdline"])
            if self._mark.items() <= (each.info["environ"] or {}).items()
        ]

    def mirror(self):
        found = (x for x in self.offspring() if "search.tracking.mirror" in x.info["cmdline"])
        return next(found, None)


def _main(argv, environment, log, prepare):
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    with log.open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    if prepare:
        prepare()
    raise SystemExit(cli.main(argv))
