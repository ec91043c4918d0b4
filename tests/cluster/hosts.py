"""Hosts on one machine: each has its own name, processes and network stack, and no route out."""

import itertools
import os
import pickle
import select
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import cloudpickle
import platformdirs
import psutil

import mlhl

#: In every host's private memory, so it goes when the host does.
HOME = "/dev/shm/home"
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    "HOME": HOME,
    "NUMBA_CACHE_DIR": platformdirs.user_cache_dir("mlhl"),  # Or each host would compile anew.
    "TMPDIR": "/dev/shm/tmp",
    "OMP_NUM_THREADS": "1",
    "RAY_worker_niceness": "0",
}
#: With the launcher file in its home, these keep a Ray that a test starts from calling out.
QUIET_RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9"}
QUIET_RAY |= {"RAY_enable_metrics_collection": "0"}  # Nobody reads them, and they take time.
RAY_START = "ray", "start", f"--object-store-memory={100 * 2**20}", "--include-log-monitor=false"


def until(condition, seconds=120):
    """Wait for a condition, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


class Host:
    """Namespaces that last until `kill`, or until the tests' process dies."""

    def __init__(self, name, hidden=()):
        self.name, self.ip, self.environment = name, None, dict(ENVIRONMENT)
        prefix = shlex.quote(sys.prefix)
        script = [
            f"echo {name} > /proc/sys/kernel/hostname",
            "ip link set lo up",
            "mount -t tmpfs none /dev/shm",
            f"mkdir {HOME} $TMPDIR /dev/shm/python",
            f"echo '{{}}' > {HOME}/ray_bootstrap_config.yaml",
            f"mount --bind {prefix} /dev/shm/python",
            *(f"mount -t tmpfs none {shlex.quote(str(folder))}" for folder in hidden),
            f"mkdir -p {prefix}",
            f"mount --bind /dev/shm/python {prefix}",
            "echo up",
            "read",
        ]
        flags = ["--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
        self._keeper = subprocess.Popen(
            ["unshare", *flags, "bash", "-ec", "\n".join(script)],
            env=ENVIRONMENT,
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._keeper.stdout.readline() == b"up\n"
        [init] = psutil.Process(self._keeper.pid).children()
        self.pid = init.pid

    def start(self, *command, cwd=HOME, env=None, **options):
        enter = ["nsenter", "--target", str(self.pid), "--net", "--uts", "--mount", "--pid"]
        return subprocess.Popen(
            [*enter, "env", f"--chdir={cwd}", *map(str, command)],
            env=self.environment | (env or {}),
            stdout=subprocess.PIPE,
            **({"text": True, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT} | options),
        )

    def run(self, *command, status=0, **options):
        """Run a command to its end, and return all that it printed."""
        return output(self.start(*command, **options), status)

    def path(self, inside):
        """Return where one of the host's files is seen from outside."""
        return Path(f"/proc/{self.pid}/root{inside}")

    def commands(self):
        """Return the command lines of the host's living processes."""
        found = set()
        for file in self.path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                found.add(file.read_bytes())
        return found - {b""}

    def kill(self):
        """Pull the plug."""
        self._keeper.kill()
        self._keeper.communicate()


def output(process, status=0):
    printed, _ = process.communicate(timeout=240)
    assert process.returncode == status, printed
    return printed


_SERVE = """
import faulthandler, os, pickle, sys, traceback
answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
import search.execute.executor, search.execute.ray_backend
while True:
    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(150)  # Shows where a test hangs.
        answer = None, function(*arguments)
    except EOFError:
        break
    except BaseException:
        answer = traceback.format_exc(), None
    faulthandler.cancel_dump_traceback_later()
    pickle.dump(answer, answers)
    answers.flush()
"""


class Driver:
    """A Python on a host, which calls the tests' functions there and so imports only once."""

    def __init__(self, host):
        pipes = {"text": False, "stdin": subprocess.PIPE, "stderr": None}
        self._process = host.start("python", "-P", "-c", _SERVE, **pipes)

    def __call__(self, function, *arguments):
        self.begin(function, *arguments)
        return self.result()

    def begin(self, function, *arguments):
        cloudpickle.register_pickle_by_value(sys.modules[__name__])
        cloudpickle.register_pickle_by_value(sys.modules[function.__module__])
        cloudpickle.dump((function, arguments), self._process.stdin)
        self._process.stdin.flush()

    def has_answered(self, timeout=0):
        return bool(select.select([self._process.stdout], [], [], timeout)[0])

    def until(self, condition):
        """Wait for something that must happen during the call."""
        until(lambda: condition() or self.has_answered())
        assert condition(), self.result()

    def result(self):
        assert self.has_answered(timeout=200), "gave up waiting"
        failure, value = pickle.load(self._process.stdout)
        assert failure is None, failure
        return value


class Network(ExitStack):
    """Hosts on one switch."""

    def __init__(self):
        super().__init__()
        self._numbers = itertools.count(1)
        self._switch = Host("switch")
        self.callback(self._switch.kill)
        self._switch.run("ip", "link", "add", "name", "switch", "up", "type", "bridge")

    def add(self, name, *, bare=False):
        """Add a host. A bare one has the libraries, but neither mlhl nor the tests' files."""
        hidden = (Path(mlhl.__file__).parents[1], tempfile.gettempdir()) if bare else ()
        host, number = Host(name, hidden), next(self._numbers)
        self.callback(host.kill)
        host.ip, port = f"10.77.0.{number}", f"port{number}"
        cable = f"{port} netns {self._switch.pid} type veth peer name eth0 netns {host.pid}"
        subprocess.run(["ip", "link", "add", *cable.split()], check=True)
        self._switch.run("ip", "link", "set", port, "master", "switch", "up")
        host.run("sh", "-ec", f"ip address add {host.ip}/24 dev eth0; ip link set eth0 up")
        return host


class Cluster:
    """A Ray cluster with a token. Only its head, where drivers run, has mlhl."""

    _SETTINGS = QUIET_RAY | {
        "RAY_AUTH_TOKEN": "token-of-the-test-cluster",
        # Notice a dead host in seconds.
        "RAY_health_check_period_ms": "500",
        "RAY_health_check_timeout_ms": "3000",
        "RAY_health_check_failure_threshold": "3",
    }

    def __init__(self, network):
        self._network, self.nodes = network, {}
        self.head = network.add("head")
        self.address = f"{self.head.ip}:6379"
        starting = self._start(self.head, "--head", "--port=6379")
        self.driver = Driver(self.head)
        output(starting)
        self.add("left", "right")

    def add(self, *names):
        self.nodes |= {name: self._network.add(name, bare=True) for name in names}
        for each in [self._start(self.nodes[name], f"--address={self.address}") for name in names]:
            output(each)

    def _start(self, host, *options):
        host.environment |= self._SETTINGS
        return host.start(*RAY_START, "--num-cpus=1", f"--node-ip-address={host.ip}", *options)
