import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import optuna
import pytest
from faults.harness import Command, Unpunctual, course, moods, search, write_data
from optuna.storages import journal

from mlhl.errors import InputError
from mlhl.export import load_model
from search import cli
from search.execute.executor import Executor
from search.loop.progress import Progress
from search.record.folder import Folder

GRAPHS = {"low_level": ["br-nb", "kernel-ridge"], "graph": ["none", "knn"], "rule": "tau"}


class InterruptAfter(Progress):
    def __init__(self, trials):
        self.trials = trials

    def update(self, trials, best):
        if trials == self.trials:
            signal.raise_signal(signal.SIGINT)


def contents(folder):
    """Return every file but the study, to which Optuna adds a line whenever it is opened."""
    files = set(Path(folder).rglob("*.*")) - {Path(folder, "study.journal")}
    return {file: file.read_bytes() for file in files}


def study_size(out):
    storage = journal.JournalStorage(journal.JournalFileBackend(str(Folder(out).study)))
    [name] = optuna.get_all_study_names(storage)
    return len(optuna.load_study(study_name=name, storage=storage).trials)


def test_a_seed_gives_one_search_in_whatever_order_the_workers_end():
    for order, (out, seed) in enumerate({"first": 1, "again": 1, "other": 2}.items()):
        workers = Executor(Unpunctual(3, order))
        search(out=out, seed=seed, space=GRAPHS, trials=30, executor=workers)
    assert course("first") == course("again") != course("other")


def test_an_interrupted_search_goes_on_as_if_it_had_not_stopped():
    search(out="whole", space=GRAPHS)
    assert len(search(space=GRAPHS, progress=InterruptAfter(4)).trials) == 4
    trials = search(space=GRAPHS, resume=True).trials
    assert len({json.dumps(trial.params, sort_keys=True) for trial in trials}) == 12
    assert course("out") == course("whole")
    assert study_size("out") == 12


def test_a_search_resumes_from_every_line_of_its_journal_and_from_half_a_line():
    search(out="whole", trials=5)
    lines = Folder("whole").journal.read_bytes().splitlines(keepends=True)
    for count, line in enumerate(lines):
        folder = Folder(shutil.copytree("whole", f"cut{count}"))
        folder.result.unlink()
        folder.journal.write_bytes(b"".join(lines[:count]) + line[:20])
        folder.study.write_bytes(folder.study.read_bytes()[: 100 * count])
        search(out=folder.path, trials=5, resume=True)
        assert course(folder.path) == course("whole")
        assert study_size(folder.path) == 5


def test_a_search_killed_in_its_first_trial_locks_its_folder_until_then_and_resumes():
    with Command(**moods("waits")) as command:
        command.until(Path("waiting").exists)
        with pytest.raises(InputError, match="Another search is running"):
            search(**moods("waits"), resume=True)
        os.kill(command.pid, signal.SIGKILL)
        command.wait()
    assert Folder("out").trials() == []
    [trial] = search(**moods("waits"), resume=True).trials
    assert (trial.serial, trial.state) == (0, "complete")


def test_a_search_killed_before_it_stored_its_settings_starts_anew(capsys):
    search(trials=1)
    for name in ("search.json", "trials.jsonl", "result.json"):
        Path("out", name).unlink()
    shutil.rmtree("out/fits")
    assert cli.main(["search", "--resume", "--out", "out"]) == 2
    assert "has no search.json" in capsys.readouterr().err
    assert len(search(trials=2, resume=True).trials) == study_size("out") == 2


def test_a_moved_search_extends_and_says_how_often_it_was_tested(capsys):
    first = search(trials=3, files=True)
    fits = {file.name: file.stat().st_mtime_ns for file in Path("out/fits").iterdir()}
    Path("out").rename("moved")
    assert cli.main(["search", "--resume", "--out", "moved", "--trials", "6"]) == 0
    printed = capsys.readouterr()
    assert "Replacing the earlier result" in printed.err
    assert "test rows have now been scored 2 times" in printed.out
    trials = Folder("moved").trials()
    assert (trials[:3], len(trials)) == (first.trials, 6)
    assert fits == {name: Path("moved/fits", name).stat().st_mtime_ns for name in fits}
    assert json.loads(Path("moved/result.json").read_text())["name"] == "out"
    assert list(load_model("moved").schema.label_names) == ["y0", "y1", "y2"]
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "changes",
    [{}, {"trials": None, "time": 0.5}, moods("fine")],
    ids=["trials", "time", "exhausted space"],
)
def test_a_finished_result_is_not_overwritten(changes, caplog):
    search(**changes)
    before = contents("out")
    with pytest.raises(InputError, match="already holds a search"):
        search(**changes)
    assert search(**changes, resume=True).result["test_evaluations"] == 1
    assert "The result stands" in caplog.text
    assert contents("out") == before


def test_a_changed_space_or_changed_data_is_refused_by_name():
    search(trials=2, space=GRAPHS)
    before = contents("out")
    with pytest.raises(InputError, match=r"space\.graph \(was .* is now .*sknn"):
        search(space=GRAPHS | {"graph": ["none", "knn", "sknn"]}, resume=True)
    write_data("data.csv", seed=1)
    with pytest.raises(InputError, match="the rows of the data file"):
        search(space=GRAPHS, resume=True)
    assert (contents("out"), study_size("out")) == (before, 2)


def test_someone_elses_folder_is_refused_and_left_alone():
    Path("out").mkdir()
    Path("out/trials.jsonl").write_text("mine, with no line end")
    with pytest.raises(InputError, match="is not empty"):
        search(resume=True)
    assert Path("out/trials.jsonl").read_text() == "mine, with no line end"


def test_a_damaged_journal_is_named():
    search(trials=1)
    Folder("out").journal.write_bytes(b"\0\0\0\n")
    with pytest.raises(InputError, match="damaged at byte 0"):
        search(resume=True)


def mount_small_disk():
    """Give this process a mount namespace of its own, with a disk that a search fills."""
    assert ctypes.CDLL(None).unshare(0x20000) == 0  # CLONE_NEWNS
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    size = os.environ["DISK_SIZE"]
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", "disk"], check=True)
    command = cli.main

    def then_copy_out(argv):
        try:
            return command(argv)
        finally:
            shutil.copytree("disk/out", "out")

    cli.main = then_copy_out


@pytest.mark.parametrize("size", ["40k", "200k"], ids=["in the trials", "in the model"])
def test_a_full_disk_is_named_and_damages_nothing(size, monkeypatch):
    if sys.platform != "linux" or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs the right to make a mount namespace")
    monkeypatch.setenv("DISK_SIZE", size)
    Path("disk").mkdir()
    with Command(out="disk/out", prepare=mount_small_disk) as command:
        status, output = command.wait()
    assert status == 1, output
    assert output.splitlines()[-1].startswith("mlhl: The disk is full")
    assert "Traceback" not in output
    kept = Folder("out").trials()
    assert kept and (len(kept) == 12) == (size == "200k")
    assert not Folder("out").result.exists()
    assert search(resume=True).trials[: len(kept)] == kept
    search(out="whole")
    assert course("out") == course("whole")
