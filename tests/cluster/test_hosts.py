"""Searches on a Ray cluster whose hosts share no files."""

import socket
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import yaml
from cluster.hosts import HOME, Cluster, Driver, output, until

import mlhl
from mlhl.errors import InputError
from mlhl.stages import Needs, Stage
from search.execute import executor as executor_module
from search.execute.executor import open_executor
from search.execute.ray_backend import ray
from search.record.folder import Folder
from search.run import run_search
from search.settings.config import load_config
from search.settings.environment import environment

#: Marks the host that it runs on, and waits there for as long as the test wants.
OWN_MODULE = """
import time
from pathlib import Path

from sklearn.naive_bayes import GaussianNB

from own_helper import marker


class Gated(GaussianNB):
    def fit(self, X, y):
        marker("fitted").touch()
        while marker("hold").exists():
            marker("held").touch()
            time.sleep(0.05)
        return super().fit(X, y)
"""
OWN_HELPER = """
from pathlib import Path


def marker(name):
    return Path("/dev/shm", name)
"""


@pytest.fixture(scope="module")
def cluster(network):
    return Cluster(network)


def write_search(folder, trials):
    (folder / "own.py").write_text(OWN_MODULE)
    (folder / "own_helper.py").write_text(OWN_HELPER)
    smoothing = {"low": 1e-9, "high": 1.0, "log": True}
    models = {"gated": {"estimator": "own.Gated", "var_smoothing": smoothing}}
    config = {"data": "data.csv", "labels": "y*", "trials": trials, "tracking": False}
    config["space"] = {"low_level": models, "graph": "none", "rule": "tau", "tau": 0.5}
    (folder / "search.yaml").write_text(yaml.safe_dump(config))


def test_nodes_lack_mlhl_and_the_drivers_files(cluster, folder):
    node = cluster.nodes["left"]
    assert "No module named 'mlhl'" in node.run("python", "-c", "import mlhl", status=1)
    assert cluster.head.path(folder).exists()
    assert not node.path(folder).exists()


def test_a_search_outlives_a_host_and_uses_a_new_one(cluster, folder):
    write_search(folder, trials=30)
    (folder / "search.py").write_text("raise SystemExit('The wrong search was imported.')")
    head, left, right = cluster.head, cluster.nodes["left"], cluster.nodes["right"]
    for host in (head, left, right):
        host.path("/dev/shm/hold").touch()

    def search(address):
        with chdir(folder), open_executor(address=address) as executor:
            run_search(load_config(Path("search.yaml"), {"out": "out"}), executor=executor)
        return set(executor.hosts)

    def holding(*hosts):
        return lambda: all(host.path("/dev/shm/held").exists() for host in hosts)

    (driver := cluster.driver).begin(search, cluster.address)
    driver.until(holding(head, left, right))
    for host in (head, left, right):
        host.path("/dev/shm/hold").unlink()
    driver.until(lambda: len(Folder(folder / "out").trials()) >= 3)
    for host in (head, left, right):
        host.path("/dev/shm/held").unlink()
        host.path("/dev/shm/hold").touch()
    driver.until(holding(head, left, right))
    before = Folder(folder / "out").trials()
    cluster.nodes.pop("right").kill()  # In the middle of a fit.
    cluster.add("late")
    driver.until(cluster.nodes["late"].path("/dev/shm/fitted").exists)
    for host in (head, left):
        host.path("/dev/shm/hold").unlink()

    assert driver.result() == {"head", "left", "right", "late"}
    trials = Folder(folder / "out").trials()
    assert [trial.state for trial in trials] == ["complete"] * 30
    assert sorted(trial.serial for trial in trials) == list(range(30))
    assert trials[: len(before)] == before
    exported = {file.name for file in (folder / "out" / "model").rglob("*.py")}
    assert {"own.py", "own_helper.py"} <= exported


def test_ray_job_submit_runs_the_same_command(cluster, folder):
    write_search(folder, trials=6)
    (folder / "search.py").write_text("raise SystemExit('The user has a search.py.')")
    # Fits wait on the other hosts, so that one must run on a node that lacks mlhl.
    holds = [host.path("/dev/shm/hold") for host in (cluster.head, *cluster.nodes.values())]
    fitted = cluster.nodes["left"].path("/dev/shm/fitted")
    holds.remove(fitted.with_name("hold"))
    fitted.unlink(missing_ok=True)
    for hold in holds:
        hold.touch()
    submit = ["ray", "job", "submit", "--address=http://127.0.0.1:8265", "--working-dir=.", "--"]
    command = ["mlhl", "search", "search.yaml"]
    job = cluster.head.start(*submit, *command, cwd=folder)
    until(lambda: fitted.exists() or job.poll() is not None)
    for hold in holds:
        hold.unlink()
    printed = output(job)
    assert fitted.exists()
    [out] = cluster.head.path(f"{HOME}/mlhl-jobs/runs").iterdir()
    assert f"{HOME}/mlhl-jobs/runs/{out.name}/report.html" in printed
    assert len(list(out.glob("model/MLmodel"))) == 1
    assert len((out / "trials.csv").read_text().splitlines()) == 1 + 6


def test_the_callers_ray_is_shared_and_left_running(cluster):
    def share(address):
        @ray.remote(num_cpus=1)
        class Other:
            def ready(self):
                return True

        # The token of the cluster must count, after that of a private Ray.
        with environment(RAY_ADDRESS="local"), open_executor(workers=1) as executor:
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        ray.init(address, runtime_env={"py_modules": [mlhl], "excludes": ["__pycache__"]})
        others = [Other.remote() for _ in range(3)]
        ray.get([each.ready.remote() for each in others])
        with pytest.MonkeyPatch.context() as patch, open_executor() as executor:
            patch.setattr(executor_module, "WORKER_START_SECONDS", 0)
            job = executor.submit([Stage(dict, a=1).needing(Needs(2**50, 64, 8))])
            executor.extend(job, [Stage(dict, a=a) for a in (2, 3, 4)])
            deadline = time.monotonic() + 2
            # Ray's count of free CPUs can lag by many seconds on a busy machine.
            while time.monotonic() < deadline + 30 * (executor.backend.slots() > 1):
                executor.advance(0.1)
                executor.stop_overdue([job], limit=1)
            assert not job.ended
            assert executor.backend.slots() == 1
            assert ray.util.list_named_actors(all_namespaces=True)  # It asks for more workers.
            others.clear()
            executor.wait([job])
            assert executor.results(job) == [{"a": a} for a in (1, 2, 3, 4)]
        until(lambda: not ray.util.list_named_actors(all_namespaces=True), seconds=20)
        refusal = "asks for 2 CPUs, but the largest Ray node has 1. Lower cpus_per_task"
        with pytest.raises(InputError, match=refusal), open_executor(cpus_per_task=2) as executor:
            executor.compute([Stage(dict, a=1)])
        assert ray.get(Other.remote().ready.remote())
        ray.shutdown()

    cluster.driver(share, cluster.address)


def refusal(address, **variables):
    """Return what joining an address is refused with."""
    with environment(**variables), pytest.raises(InputError) as raised, open_executor(1, address):
        pass
    return str(raised.value)


def test_another_version_of_ray(cluster):
    def join(address):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ray, "__version__", "2.0.0")
            return refusal(address)

    message = cluster.driver(join, cluster.address)
    assert "Ray: 2.0.0" in message
    assert "Use the cluster's versions of Ray and Python" in message


@pytest.mark.parametrize("token", ["", "another-token"])
def test_a_missing_or_wrong_token(cluster, token):
    message = cluster.driver(lambda at: refusal(at, RAY_AUTH_TOKEN=token), cluster.address)
    assert "RAY_AUTH_TOKEN" in message


def test_wrong_addresses(cluster):
    wrong = f"{cluster.head.ip}:1", cluster.head.ip, "http://127.0.0.1:8265", "127.0.0.1:8265"
    closed, portless, *dashboards = (cluster.driver(refusal, address) for address in wrong)
    assert "No Ray cluster answers" in closed
    assert "not the address of a head node" in portless
    assert all("ray job submit" in message for message in dashboards)


def test_a_machine_outside_the_cluster(cluster, network):
    laptop = Driver(network.add("laptop"))
    for address in ("auto", cluster.address):
        assert "No Ray node runs on this machine" in laptop(refusal, address)


def visit(rows, number):
    """Return the host, and enough to be stored there."""
    time.sleep(0.1)
    return socket.gethostname(), rows[:50_000] + number


def received(host):
    """Return the bytes that have come in through a host's cable."""
    return int(Path(f"/proc/{host.pid}/net/dev").read_text().partition("eth0:")[2].split()[0])


def test_rows_reach_a_node_once_and_its_results_are_made_again_when_it_dies(cluster):
    def work(address):
        with open_executor(address=address) as executor:
            rows, stages = executor.constant("rows", np.arange(3_000_000)), []
            while executor.hosts["late"] < 6:
                stages += [Stage(visit, rows, number=len(stages) + i) for i in range(3)]
                executor.wait([job := executor.submit(stages)])  # No result is fetched.
                executor.release(job)
            Path(HOME, "computed").touch()
            until(lambda: sum(node["Alive"] for node in ray.nodes()) == 2)
            # The driver reads some of the lost results, and stages read the others.
            return executor.compute(stages[:-6] + [Stage(tuple, each) for each in stages[-6:]])

    late = cluster.nodes.pop("late")
    before = received(late)
    cluster.driver.begin(work, cluster.address)
    cluster.driver.until(cluster.head.path(f"{HOME}/computed").exists)
    assert 24e6 < received(late) - before < 30e6
    late.kill()
    hosts, values = zip(*cluster.driver.result(), strict=True)
    assert set(hosts) <= {"head", "left"}
    assert [each[0] for each in values] == list(range(len(values)))
