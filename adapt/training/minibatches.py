"""The rows that each training step reads."""

from collections.abc import Callable, Iterator, Mapping

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from adapt.training.task import Source


class Batches(Iterator[Tensor]):
    """Endless batches of min(size, count) rows, shuffled anew each epoch. A last partial batch is dropped.

    `read_ahead` is told of each batch and of the epoch's next, whose images can load while this one trains.
    """

    def __init__(self, count: int, size: int, read_ahead: Callable[[Tensor], None] | None = None) -> None:
        self._largest, self._read_ahead = size, read_ahead
        self.restart(count)

    def restart(self, count: int) -> None:
        """The next batch starts an epoch of `count` rows."""
        self._count, self._rest = count, torch.arange(0)

    def __next__(self) -> Tensor:
        size = max(min(self._largest, self._count), 1)
        if not len(self._rest):
            self._rest = torch.randperm(self._count)[: self._count - self._count % size]
        if self._read_ahead:
            self._read_ahead(self._rest[: 2 * size])
        rows, self._rest = self._rest[:size], self._rest[size:]
        return rows

    def state_dict(self) -> dict[str, Tensor]:
        return {"count": torch.tensor(self._count), "rest": self._rest}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self._count, self._rest = int(state["count"]), state["rest"]


class SourceBatches(Iterator[tuple[Tensor, Tensor]]):
    """Weak views of the source, with their labels. A quarter as many examples to reject follow as class K."""

    def __init__(self, source: Source, classes: int, size: int) -> None:
        self._source, self._classes = source, classes
        self._known = Batches(len(source.samples), size, source.samples.read_ahead)
        self._rejected = Batches(len(source.rejects or ()), max(size // 4, 1))

    @property
    def draws(self) -> tuple[Batches, Batches]:
        """What a checkpoint must keep."""
        return self._known, self._rejected

    def __next__(self) -> tuple[Tensor, Tensor]:
        source, rows = self._source, next(self._known)
        inputs, labels = source.samples.view(rows, "weak"), source.labels[rows]
        if not source.rejects:
            return inputs, labels
        extra = source.rejects.view(next(self._rejected), "weak")
        return torch.cat([inputs, extra]), pad(labels, (0, len(extra)), value=self._classes)


def class_targets(labels: Tensor, classes: int, rejected: float) -> Tensor:
    """N×K: 1[k = y]. No class fits an example to reject, so its row is `rejected` throughout."""
    indicators = one_hot(labels, classes + 1).float()
    return indicators[:, :-1] + rejected * indicators[:, -1:]
