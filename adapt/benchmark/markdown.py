"""What the benchmarks' pages share."""

import platform
from collections.abc import Sequence

import psutil


def table(lines: Sequence[Sequence[str]]) -> str:
    """The first line is the header."""
    ruled = [lines[0], ["---", *["---:"] * (len(lines[0]) - 1)], *lines[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in ruled)


def machine() -> str:
    return f"{psutil.cpu_count()} cores of {platform.machine()}"
