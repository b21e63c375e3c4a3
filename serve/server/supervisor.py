"""TorchServe's launcher, tied to its parent process: `python -m serve.server.supervisor ARGUMENTS`.

It must lead its own process group. Its standard input is a pipe that closes when the parent dies, even by
SIGKILL, and the whole group (this, the JVM and the workers) is then killed.
"""

import os
import signal
import sys
import threading

from ts.model_server import start


def _kill_group_when_orphaned() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    # The JVM gets the group's SIGTERM too. Outliving it lets the parent wait for both by waiting for this.
    signal.signal(signal.SIGTERM, lambda *_: None)
    threading.Thread(target=_kill_group_when_orphaned, daemon=True).start()
    start()
