"""A script that runs a private Ray until its standard input closes. `private_ray` starts it.

`ray.init` would also start a dashboard, an autoscaler and a log monitor, and wait for them.
"""

import os
import sys
from pathlib import Path


def main(files: Path, secrets: Path, cpus: int | None) -> None:
    """Start Ray, and write its address to a file in ``secrets``."""
    # Ray asks cloud metadata services about the machine, unless it finds a launcher's file here.
    (secrets / "ray_bootstrap_config.yaml").write_text("{}\n")
    users_home, os.environ["HOME"] = str(Path.home()), str(secrets)

    from ray._private import utils
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    # Ray waits for its dashboard's agent, which starts sooner if it has no modules to load.
    utils.get_dashboard_dependency_error = ImportError

    class LeanNode(Node):
        def start_api_server(self, **_: object) -> None:
            pass

    settings = RayParams(
        node_ip_address="127.0.0.1",
        num_cpus=cpus,
        temp_dir=str(files),
        plasma_store_socket_name=str(secrets / "store"),
        raylet_socket_name=str(secrets / "raylet"),
        include_dashboard=False,
        include_log_monitor=False,  # type: ignore[arg-type]
        no_monitor=True,
        env_vars={"HOME": users_home},  # For the workers.
    )
    node = LeanNode(settings, head=True, shutdown_at_exit=False, ray_init_cluster=True)
    (secrets / "new").write_text(node.address)
    (secrets / "new").rename(secrets / "address")
    sys.stdin.read()  # Ray's processes end with this one.


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) or None)
