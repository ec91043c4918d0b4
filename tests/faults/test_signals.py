import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from faults.harness import Command, moods, until

from search.record.folder import Folder


def ctrl_c(command):
    os.killpg(command.pid, signal.SIGINT)


def terminate_everything(command):
    """Do as `timeout` does, to the driver and then to its group, and as systemd does, to all."""
    os.kill(command.pid, signal.SIGTERM)
    time.sleep(0.15)
    os.killpg(command.pid, signal.SIGTERM)
    for process in command.offspring():
        with suppress(psutil.NoSuchProcess):
            process.terminate()


@pytest.mark.parametrize("stop", [ctrl_c, terminate_everything])
def test_a_signal_ends_a_search_on_ray_with_its_best_model(stop):
    with Command(**moods("fine", "waits"), workers=1) as command:
        command.until(lambda: Path("waiting").exists() and Folder("out").trials())
        assert command.offspring()
        stop(command)
        status, output = command.wait()
        assert status == 0, output
        until(lambda: not command.offspring(), 20)
    assert "Traceback" not in output
    assert json.loads(Path("out/result.json").read_text())["trials"]["complete"] == 1
    assert Path("out/model/MLmodel").exists()


def test_sigterm_to_the_driver_leaves_a_search_that_resumes():
    with Command(trials=100_000) as command:
        command.until(Folder("out").trials)
        os.kill(command.pid, signal.SIGTERM)
        assert command.wait()[0] == 0
    before = Folder("out").trials()
    with Command("--resume", trials=len(before) + 2) as command:
        assert command.wait()[0] == 0
    assert Folder("out").trials()[:-2] == before


def test_a_second_ctrl_c_aborts():
    with Command(**moods("fine", "waits")) as command:
        command.until(Path("waiting").exists)
        ctrl_c(command)
        time.sleep(2)
        ctrl_c(command)
        status, output = command.wait()
    assert (status, output.splitlines()[-1]) == (130, "mlhl: Interrupted.")
    assert len(Folder("out").trials()) == 1
