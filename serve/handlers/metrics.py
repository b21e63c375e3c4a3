"""What the handlers add to TorchServe's /metrics. Each value is one line of a worker's output.

No label holds a client's text or a model's version, so the series are few, and go on across deploys.
"""

from http import HTTPStatus

from ts.metrics.caching_metric import CachingMetric
from ts.metrics.metric_type_enum import MetricTypes

_REQUESTS = CachingMetric("acclimate_request_seconds", "s", ["route", "status"], MetricTypes.HISTOGRAM)
_ANSWERS = CachingMetric("acclimate_classified_total", "count", [], MetricTypes.COUNTER)
_UNKNOWN = CachingMetric("acclimate_unknown_total", "count", [], MetricTypes.COUNTER)
_DRIFT = CachingMetric("acclimate_drift", "ratio", [], MetricTypes.GAUGE)


def record_request(route: str, status: HTTPStatus, seconds: float) -> None:
    _REQUESTS.add_or_update(seconds, [route, str(status.value)])


def record_answers(count: int, unknown: int) -> None:
    _ANSWERS.add_or_update(count)
    _UNKNOWN.add_or_update(unknown)


def record_drift(drift: float) -> None:
    _DRIFT.add_or_update(drift)
