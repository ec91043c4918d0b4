"""Ray's own autoscaler, whose nodes are processes on one host."""

import json
import os
import signal
import time
from pathlib import Path

from cluster.hosts import HOME, QUIET_RAY, RAY_START, Driver, output, until

from mlhl.stages import Stage
from search.execute.executor import open_executor
from search.execute.ray_backend import _demand, ray

HEAD = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"
SETTINGS = QUIET_RAY | {
    "RAY_AUTH_TOKEN": "token-of-the-test-cluster",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Every node is on loopback.
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",
    "RAY_CLOUD_INSTANCE_ID": HEAD,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD,
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
}
WORKER = {"CPU": 1, "object_store_memory": 100 * 2**20}
CONFIG = {
    "cluster_name": "test",
    "provider": {
        # Under its own name it needs a file that Ray's wheel lacks.
        "type": "external",
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
    },
    **{name: {} for name in ("auth", "docker", "file_mounts")},
    **{f"{name}setup_commands": [] for name in ("", "head_", "worker_")},
    **{f"{name}_start_ray_commands": [] for name in ("head", "worker")},
    "initialization_commands": [],
    "cluster_synced_files": [],
    "upscaling_speed": 1.0,
    "head_node_type": "ray.head.default",
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {"resources": WORKER, "node_config": {}, "min_workers": 0, "max_workers": 4},
    },
    "max_workers": 4,
    "idle_timeout_minutes": 0.02,
}


def meet(number):
    """Wait for the other stage, and return the node."""
    Path(HOME, f"stage{number}").touch()
    while len(list(Path(HOME).glob("stage*"))) < 2:
        time.sleep(0.05)
    return ray.get_runtime_context().get_node_id()


def grow_and_die():
    _demand.LEASE_SECONDS = 3
    with open_executor(address="auto") as executor:
        nodes = executor.compute([Stage(meet, number=number) for number in range(2)])
        Path(HOME, "nodes").write_text(f"{len(set(nodes))} of {len(ray.nodes()) - 1} workers")
        os.kill(os.getpid(), signal.SIGKILL)


def test_the_cluster_grows_from_nothing_to_what_can_run_and_shrinks_after_a_killed_search(network):
    host = network.add("cloud")
    host.environment |= SETTINGS
    host.path(f"{HOME}/scaling.json").write_text(json.dumps(CONFIG))
    options = "--num-cpus=0", "--include-dashboard=false", "--autoscaling-config=scaling.json"
    starting, driver = host.start(*RAY_START, "--head", *options), Driver(host)
    output(starting)
    driver.begin(grow_and_die)
    driver.until(host.path(f"{HOME}/nodes").exists)
    until(lambda: sum(b"--raylet_socket_name" in each for each in host.commands()) == 1, 60)
    assert host.path(f"{HOME}/nodes").read_text() == "2 of 2 workers"
