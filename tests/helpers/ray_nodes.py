"""A real Ray cluster of two nodes, on loopback. As a script, it runs one until its input is closed."""

import os
import secrets
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest


@dataclass
class Nodes:
    address: str
    launcher: psutil.Process

    def reader_of(self, pipe):
        """The cluster's process that has `pipe` open, if any."""
        for process in self.launcher.children(recursive=True):
            with suppress(FileNotFoundError):  # A process or a descriptor may go meanwhile.
                if any(link.readlink() == pipe for link in Path(f"/proc/{process.pid}/fd").iterdir()):
                    return process
        return None


@contextmanager
def two_nodes():
    """Inside the block, this process's children hold the cluster's token."""
    # Short, for the paths of Ray's sockets.
    with TemporaryDirectory(dir="/tmp") as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        patch.setenv("RAY_TMPDIR", home)
        # Even with statistics off, a head with no such file asks three clouds' metadata addresses,
        # and reports to the URL that they are off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        env = os.environ | {
            "HOME": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Keeps it on 127.0.0.1.
            "RAY_worker_register_timeout_seconds": "600",
        }
        launcher, address = _launch(home, env)
        nodes = Nodes(address, psutil.Process(launcher.pid))
        try:
            yield nodes
        finally:
            processes = nodes.launcher.children(recursive=True)
            launcher.communicate()
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def _launch(home, env):
    """Ray gives a node a fixed 30 seconds to start, which a loaded machine may miss."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    for _ in range(5):
        launcher = subprocess.Popen([sys.executable, __file__], cwd=home, env=env, **pipes)
        for line in launcher.stdout:
            if line.startswith("127.0.0.1:"):
                return launcher, line.strip()
        launcher.communicate()
    raise RuntimeError("the Ray cluster did not start")


if __name__ == "__main__":
    # `ray start` joins no second node on 127.0.0.1.
    from ray.cluster_utils import Cluster

    node = {
        "node_ip_address": "127.0.0.1",
        "num_cpus": 1,
        "num_gpus": 0,
        "resources": {"TPU": 0},  # A node with TPUs asks Google's metadata address about them.
        "object_store_memory": 80 * 2**20,
        "include_log_monitor": False,
    }
    cluster = Cluster()
    cluster.add_node(**node, include_dashboard=False, no_monitor=True)
    cluster.add_node(**node)
    print(cluster.address, flush=True)
    sys.stdin.read()
    cluster.shutdown()
