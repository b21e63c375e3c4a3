"""The target's class prototypes, which APCA keeps from step to step (eqs. 3-7)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from adapt.methods.apca.formulas import blend, class_means


class Prototypes:
    """It stores each labelled example's latest feature, and the unlabelled examples' moving averages c^U."""

    def __init__(self, labelled: Tensor, labels: Tensor, classes: int, rate: float) -> None:
        self.labelled, self.labels, self.classes, self.rate = labelled.detach(), labels, classes, rate
        self.unlabelled = labelled.new_zeros(classes, labelled.shape[1])
        self.seen = torch.zeros(classes, dtype=torch.bool, device=labelled.device)

    def update(
        self, drawn: Tensor, labelled: Tensor, unlabelled: Tensor, pseudo_labels: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The prototypes c, K×E, and which of them exist. Gradient reaches this batch's features only.

        `labelled` holds new features for the labelled examples numbered `drawn`.
        """
        table = self.labelled.index_put((drawn,), labelled)
        batch, in_batch = class_means(unlabelled, pseudo_labels, self.classes)
        average = blend(self.unlabelled, self.seen, batch, in_batch, self.rate)
        self.labelled, self.unlabelled, self.seen = table.detach(), average.detach(), self.seen | in_batch
        means, has_label = class_means(table, self.labels, self.classes)
        return blend(means, has_label, average, self.seen, 0.5), has_label | self.seen

    def state_dict(self) -> dict[str, Tensor]:
        return {"labelled": self.labelled, "unlabelled": self.unlabelled, "seen": self.seen}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        for name, values in self.state_dict().items():
            values.copy_(state[name])
