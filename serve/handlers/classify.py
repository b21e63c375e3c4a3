"""POST /predictions/classify: which class is this, or is it unknown?"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from serve.errors import InputError
from serve.handlers.base import Handler
from serve.handlers.parsing import parse_classify
from serve.metadata import Metadata
from serve.model import Model, Prediction
from serve.schemas import Classification, Criteria, RankedClass

TOP = 5


def classify(inputs: list[NDArray[Any]], model: Model) -> list[BaseModel | InputError]:
    return [
        outcome if isinstance(outcome, InputError) else _describe(outcome, model.metadata)
        for outcome in model.predict_each(inputs)
    ]


def _describe(prediction: Prediction, metadata: Metadata) -> Classification:
    likeliest = np.argsort(-prediction.probabilities, kind="stable")[:TOP]
    return Classification(
        label=prediction.label,
        unknown=prediction.unknown,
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


handle = Handler(parse_classify, classify)
