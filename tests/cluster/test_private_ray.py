"""The Ray that a search starts for itself, watched on a host that runs nothing else."""

import json

import pytest
from cluster.hosts import ENVIRONMENT, HOME, output

from mlhl.errors import InputError
from search.execute.executor import open_executor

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

    def processes():
        files = host.path("/proc").glob("[0-9]*/cmdline")
        return {command for file in files if (command := file.read_bytes())}

    recorder = host.start("python", "-c", RECORDER)
    assert recorder.stdout.readline() == "ready\n"
    before, watcher = processes(), host.start("python", "-c", WATCHER)
    names = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
    proxy = dict.fromkeys(names, "http://127.0.0.1:3128")
    printed = host.run("mlhl", "search", "small.yaml", "--out=out", cwd=folder, env=proxy)
    host.path("/dev/shm/over").touch()
    listening = json.loads(output(watcher))

    assert json.loads((folder / "out" / "result.json").read_text())["run_id"]
    assert len(listening) > 2
    assert {ip for ip, _ in listening} <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert host.path("/dev/shm/requests").read_text() == ""
    assert processes() == before
    assert list(host.path(ENVIRONMENT["TMPDIR"]).iterdir()) == []
    assert not host.path(f"{HOME}/.ray").exists()
    noise = ("INFO", "WARNING", "Warning", "Traceback", "raylet", "pid=", "[I ", "\x1b")
    assert not [word for word in noise if word in printed], printed


def test_a_task_cannot_have_more_cpus_than_the_machine():
    refusal = pytest.raises(InputError, match=r"asks for 10000 CPUs.*Lower cpus_per_task")
    with refusal, open_executor(workers=2, cpus_per_task=10_000):
        pass
