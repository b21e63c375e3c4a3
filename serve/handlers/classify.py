"""POST /predictions/classify: which class is this, or is it unknown?"""

import os
from functools import partial
from pathlib import Path

import numpy as np

from serve.errors import InputError
from serve.handlers import CAPTURE_VARIABLE, metrics
from serve.handlers.base import Handler, Route
from serve.handlers.capture import Capture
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
        folder = self.model.metadata.input == "images" and os.environ.get(CAPTURE_VARIABLE)
        self._capture = Capture(Path(folder)) if folder else None

    def answer(self, bodies: list[bytes]) -> list[Classification | InputError]:
        outcomes = list(self.engine.predict_each(bodies, partial(parse_classify, model=self.model)))
        if predictions := [outcome for outcome in outcomes if isinstance(outcome, Prediction)]:
            self._watch(predictions)
        return [
            outcome if isinstance(outcome, InputError) else self._reply(body, outcome)
            for body, outcome in zip(bodies, outcomes, strict=True)
        ]

    def _reply(self, body: bytes, prediction: Prediction) -> Classification:
        answer = _describe(prediction, self.model.metadata)
        if self._capture:
            self._capture.offer(body, answer, prediction.query_score)
        return answer

    def _watch(self, predictions: list[Prediction]) -> None:
        metrics.record_answers(predictions)
        if self._drift:
            for prediction in predictions:
                self._drift.add(prediction.embedding, prediction.familiarity)
            metrics.record_drift(self._drift.value)


def _describe(prediction: Prediction, metadata: Metadata) -> Classification:
    likeliest = np.argsort(-prediction.probabilities, kind="stable")[:TOP]
    return Classification(
        label=prediction.label,
        unknown=prediction.unknown,
        certainty=prediction.certainty,
        review=prediction.review,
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
