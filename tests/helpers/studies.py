"""Runs and studies that are small enough for a test."""

from adapt.benchmark.runs import Run
from adapt.benchmark.study import Study, plan

SMALL = {"suite": "generated", "classes": 4, "per_class": 30, "source_training": {"epochs": 2}}


def small_run(**settings):
    return Run.of(SMALL | {"task": "plain->near", "seed": 0, "protocol": "rest"} | settings)


def planned(*tables, data=None, **settings):
    study = Study.parse({"tables": list(tables)} | settings, "study.yaml")
    return study, plan(study, data)
