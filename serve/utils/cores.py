"""How many threads are worth starting."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores that this process may run on, or its container's CPU quota, rounded up, if that is less."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *_quotas()])


def _quotas() -> Iterator[int]:
    """Those of the process's cgroup and of each above it. A container sees its own cgroup as the root."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers:  # Version 2.
                root, files = CGROUP_ROOT, ["cpu.max"]
            elif "cpu" in controllers.split(","):
                root, files = CGROUP_ROOT / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # No quota is written as "max", or as -1.
                    quota, period = map(
                        int, " ".join((root / folder / file).read_text() for file in files).split()
                    )
                    if quota > 0:
                        yield math.ceil(quota / period)
