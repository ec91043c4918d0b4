"""Temporary folders go with their process or, if that is killed, with the next one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from faults.harness import Command, moods, search, until

from search import cli
from search.record.scratch import scratch_folder

#: ``mlhl`` with a pause where it has written a part of its output.
PAUSING = """
import pathlib, shutil, sys, time
from search import cli
from search.cli import predict

def pause():
    pathlib.Path("waiting").touch()
    time.sleep(3600)

def chunks(*args, chunks=predict._chunks):
    yield from chunks(*args)
    pause()

def copytree(*args, copytree=shutil.copytree, **options):
    copytree(*args, **options)
    pause()

predict._chunks, shutil.copytree = chunks, copytree
sys.exit(cli.main(sys.argv[1:]))
"""
COMMANDS = {
    "predict": ["predict", "out", "data.csv", "--out", "answers.csv"],
    "export": ["export", "out", "--to", "exported"],
}


def leftovers(folder="."):
    return list(Path(folder).glob(".mlhl-*"))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_stopped_command_leaves_nothing_for_good(name, monkeypatch):
    search(trials=1, files=True)
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    for number, status in ((signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        Path("waiting").unlink(missing_ok=True)
        with subprocess.Popen([sys.executable, "-c", PAUSING, *COMMANDS[name]]) as process:
            until(lambda: Path("waiting").exists() or process.poll() is not None)
            assert leftovers()
            process.send_signal(number)
        assert process.returncode == status
        assert bool(leftovers()) == (number == signal.SIGKILL)
        assert not Path(COMMANDS[name][-1]).exists()
    assert cli.main(COMMANDS[name]) == 0
    assert not leftovers()


def test_the_folders_of_a_killed_ray_go_with_the_next_search():
    with Command(**moods("fine", "waits"), workers=1) as command:
        command.until(Path("waiting").exists)
        arguments = " ".join(word for each in command.offspring() for word in each.info["cmdline"])
        [rays] = [folder for folder in leftovers("/tmp") if str(folder) in arguments]
        os.kill(command.pid, signal.SIGKILL)
    search(trials=1, files=True, out="next")
    assert not rays.exists()


def test_a_folder_in_use_and_somebody_elses_stay():
    Path(".mlhl-mine").mkdir()
    with scratch_folder(".") as first, scratch_folder("."):
        assert first.exists()
    assert leftovers() == [Path(".mlhl-mine")]
