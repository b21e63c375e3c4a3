"""What SDM trains on."""

import torch
from torch import Tensor

from adapt.data.rows import UNKNOWN
from adapt.data.samples import Samples
from adapt.training.task import Answers, Task


class TrainingSet:
    """The source and the answers as one set. A closed set leaves out the examples of no known class."""

    def __init__(self, task: Task, answers: Answers) -> None:
        assert task.source is not None
        source = task.source
        answers = answers if task.open_set.enabled else answers.known()
        self._samples: list[Samples] = [source.samples, task.pool]
        rows = [torch.arange(len(source.samples), device=task.device), answers.rows.to(task.device)]
        labels = [source.labels, answers.labels.to(task.device)]
        if source.rejects and task.open_set.enabled:
            self._samples.append(source.rejects)
            rows.append(torch.arange(len(source.rejects), device=task.device))
            labels.append(torch.full_like(rows[-1], UNKNOWN))
        self._origins = torch.cat([torch.full_like(part, origin) for origin, part in enumerate(rows)])
        self._rows, self._labels = torch.cat(rows), torch.cat(labels)

    def __len__(self) -> int:
        return len(self._rows)

    def batch(self, members: Tensor) -> tuple[Tensor, Tensor]:
        members = members.sort().values  # Grouped by origin, as the views are.
        views = [samples.view(rows, "weak") for samples, rows in self._by_origin(members)]
        return torch.cat(views), self._labels[members]

    def read_ahead(self, members: Tensor) -> None:
        for samples, rows in self._by_origin(members):
            samples.read_ahead(rows)

    def _by_origin(self, members: Tensor) -> list[tuple[Samples, Tensor]]:
        rows, origins = self._rows[members], self._origins[members]
        return [(samples, rows[origins == origin]) for origin, samples in enumerate(self._samples)]
