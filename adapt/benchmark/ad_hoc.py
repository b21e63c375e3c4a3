"""A study from the command line's options: suites × methods × strategies × seeds."""

from collections.abc import Sequence
from typing import Any

from adapt.benchmark.study import Column, Study, Table
from adapt.config.params import read_yaml
from serve.errors import InputError


def ad_hoc_study(
    suites: Sequence[str],
    methods: Sequence[str],
    strategies: Sequence[str],
    seeds: int,
    settings: Sequence[str],
) -> Study:
    """`settings` are KEY=VALUE, with the keys of a study's table."""
    shared: dict[str, Any] = {"seeds": seeds, "per_task": True}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"--set {setting} has no value; write KEY=VALUE, such as budget=0.02")
        group, _, inner = key.partition(".")
        parsed = read_yaml(value, f"--set {key}")
        earlier = shared.get(group)
        shared[group] = (earlier if isinstance(earlier, dict) else {}) | {inner: parsed} if inner else parsed
    rows = [
        {"method": method} | ({"strategy": strategy} if strategy else {})
        for method in methods or [shared.get("method", Column().method)]
        for strategy in strategies or [""]
    ]
    tables = [
        Table.parse({"title": suite, "suite": suite, "rows": rows} | shared, "the command line")
        for suite in suites
    ]
    return Study(tables=tables)
