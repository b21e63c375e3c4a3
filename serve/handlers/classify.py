"""POST /predictions/classify: which class is this, or is it unknown?"""

from functools import partial

import numpy as np

from serve.errors import InputError
from serve.handlers import metrics
from serve.handlers.base import Handler, Route
from serve.handlers.engine import Engine
from serve.handlers.parsing import parse_classify
from serve.handlers.schemas import Classification, Criteria, RankedClass
from serve.inference.drift import Drift
from serve.inference.metadata import Metadata
from serve.inference.predictions import Prediction

TOP = 5


class Classify(Route):
    name = "classify"

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        pool = self.model.metadata.pool
        self._drift = Drift(pool) if pool else None

    def answer(self, bodies: list[bytes]) -> list[Classification | InputError]:
        outcomes = list(self.engine.predict_each(bodies, partial(parse_classify, model=self.model)))
        if predictions := [outcome for outcome in outcomes if isinstance(outcome, Prediction)]:
            self._watch(predictions)
        return [
            outcome if isinstance(outcome, InputError) else _describe(outcome, self.model.metadata)
            for outcome in outcomes
        ]

    def _watch(self, predictions: list[Prediction]) -> None:
        metrics.record_answers(len(predictions), sum(prediction.unknown for prediction in predictions))
        if self._drift:
            self._drift.add(np.stack([prediction.embedding for prediction in predictions]))
            metrics.record_drift(self._drift.value)


def _describe(prediction: Prediction, metadata: Metadata) -> Classification:
    likeliest = np.argsort(-prediction.probabilities, kind="stable")[:TOP]
    return Classification(
        label=prediction.label,
        unknown=prediction.unknown,
        certainty=prediction.certainty,
        known_score=prediction.known_score,
        threshold=prediction.threshold,
        criteria=Criteria(
            entropy=prediction.entropy, consistency=prediction.consistency, confidence=prediction.confidence
        ),
        top=[
            RankedClass(label=metadata.classes[index], probability=float(prediction.probabilities[index]))
            for index in likeliest
        ],
        model_version=metadata.model_version,
    )


handle = Handler(Classify)
