"""Searches on a Ray cluster whose hosts share no files."""

import json
import textwrap

import pytest
import yaml
from cluster.hosts import QUIET_RAY, Cluster, output, until

from search.record.folder import Folder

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


def python(host, code, *arguments, **options):
    return host.start("python", "-P", "-c", textwrap.dedent(code), *arguments, **options)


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
    code = """
        import json, sys
        from pathlib import Path
        from search.settings.config import load_config
        from search.execute.executor import open_executor
        from search.run import run_search

        with open_executor(address=sys.argv[1]) as executor:
            run_search(load_config(Path("search.yaml"), {"out": "out"}), executor=executor)
        print(json.dumps(executor.hosts))
    """
    driver = python(head, code, cluster.address, cwd=folder)

    def wait_for(condition):
        until(lambda: condition() or driver.poll() is not None)
        assert driver.poll() is None, driver.stdout.read()

    def holding(*hosts):
        return lambda: all(host.path("/dev/shm/held").exists() for host in hosts)

    wait_for(holding(head, left, right))
    for host in (head, left, right):
        host.path("/dev/shm/hold").unlink()
    wait_for(lambda: len(Folder(folder / "out").trials()) >= 3)
    for host in (head, left, right):
        host.path("/dev/shm/held").unlink()
        host.path("/dev/shm/hold").touch()
    wait_for(holding(head, left, right))
    before = Folder(folder / "out").trials()
    cluster.nodes.pop("right").kill()  # In the middle of a fit.
    late = cluster.nodes["late"] = cluster.add("late")
    wait_for(late.path("/dev/shm/fitted").exists)
    for host in (head, left):
        host.path("/dev/shm/hold").unlink()

    assert set(json.loads(output(driver))) == {"head", "left", "right", "late"}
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
    command = ["mlhl", "search", "search.yaml", "--out", folder / "out"]
    job = cluster.head.start(*submit, *command, cwd=folder)
    until(lambda: fitted.exists() or job.poll() is not None)
    for hold in holds:
        hold.unlink()
    output(job)
    assert fitted.exists()
    assert [trial.state for trial in Folder(folder / "out").trials()] == ["complete"] * 6


def test_the_callers_ray_is_used_and_left_running(cluster):
    code = """
        import sys
        import ray
        import mlhl
        from mlhl.errors import InputError
        from mlhl.stages import Stage
        from search.execute.executor import open_executor

        ray.init(sys.argv[1], runtime_env={"py_modules": [mlhl], "excludes": ["__pycache__"]})
        with open_executor() as executor:
            print("stage", executor.compute([Stage(dict, a=1)]))
        try:
            with open_executor(cpus_per_task=2) as executor:
                executor.compute([Stage(dict, a=1)])
        except InputError as error:
            print(error)
        print("afterwards", ray.get(ray.remote(lambda: 7).remote()))
    """
    printed = output(python(cluster.head, code, cluster.address))
    assert "stage [{'a': 1}]" in printed
    assert "asks for 2 CPUs, but the largest Ray node has 1. Lower cpus_per_task" in printed
    assert "afterwards 7" in printed


def refusals(host, *addresses, first="", env=None):
    """Return what joining each address is refused with."""
    code = f"""
        import json, sys
        from mlhl.errors import InputError
        from search.execute.ray_backend import connect, ray
        {first}
        for address in sys.argv[1:]:
            try:
                with connect(None, address, 1):
                    pass
            except InputError as error:
                print(json.dumps(str(error)))
    """
    printed = output(python(host, code, *addresses, env=env))
    return [json.loads(line) for line in printed.splitlines() if line.startswith('"')]


def test_another_version_of_ray(cluster):
    [message] = refusals(cluster.head, cluster.address, first="ray.__version__ = '2.0.0'")
    assert "Ray: 2.0.0" in message
    assert "Use the cluster's versions of Ray and Python" in message


@pytest.mark.parametrize("token", ["", "another-token"])
def test_a_missing_or_wrong_token(cluster, token):
    [message] = refusals(cluster.head, cluster.address, env={"RAY_AUTH_TOKEN": token})
    assert "RAY_AUTH_TOKEN" in message


def test_wrong_addresses(cluster):
    wrong = f"{cluster.head.ip}:1", cluster.head.ip, "http://127.0.0.1:8265", "127.0.0.1:8265"
    closed, portless, *dashboards = refusals(cluster.head, *wrong)
    assert "No Ray cluster answers" in closed
    assert "not the address of a head node" in portless
    assert len(dashboards) == 2
    assert all("ray job submit" in message for message in dashboards)


def test_a_machine_outside_the_cluster(cluster, network):
    env = QUIET_RAY | {"RAY_AUTH_TOKEN": cluster.head.environment["RAY_AUTH_TOKEN"]}
    auto, outside = refusals(network.add("laptop"), "auto", cluster.address, env=env)
    assert "No Ray node runs on this machine" in auto
    assert "No Ray node runs on this machine" in outside
