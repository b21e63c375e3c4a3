"""What the handlers add to TorchServe's /metrics. Each value is one line of a worker's output.

No label holds a client's text or a model's version, so the series are few, and go on across deploys.
"""

from collections.abc import Sequence
from http import HTTPStatus

from ts.metrics.caching_metric import CachingMetric
from ts.metrics.metric_type_enum import MetricTypes

from serve.inference.predictions import Prediction

_REQUESTS = CachingMetric("acclimate_request_seconds", "s", ["route", "status"], MetricTypes.HISTOGRAM)
_ANSWERS = CachingMetric("acclimate_classified_total", "count", [], MetricTypes.COUNTER)
_UNKNOWN = CachingMetric("acclimate_unknown_total", "count", [], MetricTypes.COUNTER)
_REVIEW = CachingMetric("acclimate_review_total", "count", [], MetricTypes.COUNTER)
_DOUBT = CachingMetric("acclimate_expected_errors_total", "count", [], MetricTypes.COUNTER)
_DRIFT = CachingMetric("acclimate_drift", "ratio", [], MetricTypes.GAUGE)


def record_request(route: str, status: HTTPStatus, seconds: float) -> None:
    _REQUESTS.add_or_update(seconds, [route, str(status.value)])


def record_answers(predictions: Sequence[Prediction]) -> None:
    _ANSWERS.add_or_update(len(predictions))
    _UNKNOWN.add_or_update(sum(one.unknown for one in predictions))
    _REVIEW.add_or_update(sum(one.review for one in predictions))
    _DOUBT.add_or_update(sum(1 - one.certainty for one in predictions if one.certainty is not None))


def record_drift(drift: float) -> None:
    _DRIFT.add_or_update(drift)
