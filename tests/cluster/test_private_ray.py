"""The Ray that a search starts for itself, watched on a host that runs nothing else."""

import json
import os
import time
from pathlib import Path

import psutil
import pytest
from cluster.hosts import ENVIRONMENT, HOME, output

from mlhl.errors import InputError
from mlhl.stages import Needs, Stage
from search.execute.backend import StageError
from search.execute.executor import open_executor
from search.execute.private_ray import head_start
from search.execute.ray_backend import ray

RECORDER = """
import socket
server = socket.create_server(("127.0.0.1", 3128))
log = open("/dev/shm/requests", "wb", buffering=0)
print("ready", flush=True)
while True:
    with server.accept()[0] as connection:
        log.write(connection.recv(200))
"""
WATCHER = """
import json, psutil, pathlib, time
seen = set()
while not pathlib.Path("/dev/shm/over").exists():
    seen |= {each.laddr[:2] for each in psutil.net_connections("tcp") if each.status == "LISTEN"}
    time.sleep(0.2)
print(json.dumps(list(seen)))
"""


def test_a_search_keeps_to_itself(network, folder):
    host = network.add("laptop")
    (folder / "search.py").write_text("raise SystemExit('The wrong search was imported.')")
    (folder / "small.yaml").write_text(
        "{data: data.csv, labels: y*, trials: 4, space: {low_level: [br-nb], graph: none}}"
    )

    recorder = host.start("python", "-c", RECORDER)
    assert recorder.stdout.readline() == "ready\n"
    before, watcher = host.commands(), host.start("python", "-c", WATCHER)
    names = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
    proxy = dict.fromkeys(names, "http://127.0.0.1:3128")
    printed = host.run("mlhl", "search", "small.yaml", "--out=out", cwd=folder, env=proxy)
    host.path("/dev/shm/over").touch()
    listening = json.loads(output(watcher))

    assert json.loads((folder / "out" / "result.json").read_text())["run_id"]
    assert len(listening) > 2
    assert {ip for ip, _ in listening} <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert host.path("/dev/shm/requests").read_text() == ""
    assert host.commands() == before
    assert list(host.path(ENVIRONMENT["TMPDIR"]).iterdir()) == []
    assert not host.path(f"{HOME}/.ray").exists()
    noise = ("INFO", "WARNING", "Warning", "Traceback", "raylet", "pid=", "[I ", "\x1b")
    assert not [word for word in noise if word in printed], printed


def test_a_task_cannot_have_more_cpus_than_the_machine():
    refusal = pytest.raises(InputError, match=r"asks for 10000 CPUs.*Lower cpus_per_task")
    with refusal, open_executor(workers=2, cpus_per_task=10_000):
        pass


def heads():
    return [each.pid for each in psutil.Process().children() if "_head.py" in str(each.cmdline())]


def test_a_ray_with_a_head_start_has_the_users_folders_and_grants_needs(tmp_path, monkeypatch):
    def seen():
        assert os.environ["OMP_WAIT_POLICY"] == "passive"
        return str(Path.home()), ray.get_runtime_context().get_assigned_resources()

    monkeypatch.delenv("OMP_WAIT_POLICY")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_TMPDIR", str(files := tmp_path / ("long" * 30)))
    with head_start(2, None, 1):
        started = heads()
        with open_executor(workers=2) as executor:
            assert heads() == started != []
            assert list(files.rglob("raylet.out"))
            [(home, given)] = executor.compute([Stage(seen).needing(Needs(2**28, 64))])
    assert (home, given) == (str(tmp_path), {"CPU": 2, "memory": 2**28})
    assert heads() == list(files.iterdir()) == []


def test_a_stage_that_the_memory_monitor_stops_fails_once(tmp_path, monkeypatch):
    def stay(file):
        with file.open("a") as stream:
            stream.write("began ")
        time.sleep(60)

    monkeypatch.setenv("RAY_memory_usage_threshold", "0.001")
    monkeypatch.setenv("RAY_memory_monitor_refresh_ms", "1000")
    monkeypatch.setenv("RAY_idle_worker_killing_memory_threshold_bytes", str(2**40))
    (file := tmp_path / "attempts").touch()
    with open_executor(workers=1) as executor, pytest.raises(StageError, match=r"^Out of memory"):
        executor.compute([Stage(stay, file=file)])
    assert file.read_text() in ("", "began ")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("raise SystemExit('Exception: timed out during startup.')", "timed out.*\n.*very busy"),
        ("import ray._private.renamed", r"cannot use Ray .*renamed.*Install 'ray==2"),
    ],
)
def test_a_ray_that_does_not_start_says_what_to_do(change, message, tmp_path, monkeypatch):
    (tmp_path / "head.py").write_text(change)
    monkeypatch.setattr("search.execute.private_ray._HEAD", tmp_path / "head.py")
    with pytest.raises(InputError, match=message), open_executor(workers=1):
        pass


def test_a_ray_that_cannot_be_kept_to_loopback_is_refused(monkeypatch):
    monkeypatch.setattr(ray.util, "get_node_ip_address", lambda: "192.0.2.1")
    with pytest.raises(InputError, match="cannot be kept to loopback"), open_executor(workers=1):
        pass
    assert heads() == []
