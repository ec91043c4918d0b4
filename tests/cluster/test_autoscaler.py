"""Ray's own autoscaler, whose nodes are processes on one host."""

import json
import time
from pathlib import Path

from cluster.hosts import HOME, QUIET_RAY, RAY_START, Driver, output, until

from mlhl.stages import Stage
from search.execute.executor import open_executor
from search.execute.ray_backend import _demand, ray

HEAD = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"
SETTINGS = QUIET_RAY | {
    "RAY_AUTH_TOKEN": "token-of-the-test-cluster",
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
        "type": "fake_multinode",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
        "launch_multiple": True,
    },
    "auth": {},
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


def grow_and_shrink():
    _demand.LEASE_SECONDS = 3
    with open_executor(address="auto") as executor:
        nodes = executor.compute([Stage(meet, number=number) for number in range(2)])
        # The driver now says nothing more, like one that was killed.
        until(lambda: sum(node["Alive"] for node in ray.nodes()) == 1)
        return len(set(nodes)), len(ray.nodes())


def test_the_cluster_grows_from_nothing_to_what_can_run_and_shrinks_again(network):
    host = network.add("cloud")
    host.environment |= SETTINGS
    host.path(f"{HOME}/scaling.json").write_text(json.dumps(CONFIG))
    options = "--num-cpus=0", "--include-dashboard=false", "--autoscaling-config=scaling.json"
    starting, driver = host.start(*RAY_START, "--head", *options), Driver(host)
    output(starting)
    assert driver(grow_and_shrink) == (2, 3)
