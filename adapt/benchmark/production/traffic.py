"""The drift alarm, on streams of requests."""

import numpy as np
import torch
from torch import Tensor

from adapt.active.algorithm import Fitted
from adapt.active.exporting import served_head
from adapt.training.task import Task
from serve.inference.drift import ALARM, Drift

REQUESTS = 300


@torch.no_grad()
def alarms(model: Fitted, task: Task, features: Tensor, streams: int) -> list[bool]:
    """For each random stream of these inputs, whether the gauge ever passes the alert rule's level."""
    head, pool = served_head(model, task)
    outputs, rng = head(features), np.random.default_rng(task.seed)
    embedding, familiarity = (getattr(outputs, name).cpu().numpy() for name in ("embedding", "familiarity"))

    def rings() -> bool:
        drift = Drift(pool)
        for row in rng.permutation(len(features))[:REQUESTS]:
            drift.add(embedding[row], familiarity[row])
            if drift.value > ALARM:
                return True
        return False

    return [rings() for _ in range(streams)]
