"""SPL-OSDA's options, which docs/methods/spl-osda.md explains, and what each variant keeps."""

from typing import Literal

from pydantic import Field
from torch import Tensor

from adapt.config.base import Settings
from adapt.methods.spl_osda import formulas
from adapt.models.criteria import multi_criteria_score
from adapt.models.network import Cut, Evidence
from adapt.openset.self_tuned import known_against_unknown, known_mass, self_tuned_threshold, top_known

Variant = Literal[
    "full", "no-source-term", "no-auxiliary", "no-cmmc", "no-cmmc-no-threshold", "no-mixup", "osbp"
]


class Options(Settings, frozen=True):
    variant: Variant = "full"
    heads: int = Field(5, ge=2, le=64)
    """m, the number of heads that the three criteria read."""
    pace: float = Field(0.5, ge=0.5, lt=1)
    """λ₁. Towards 1 the threshold falls more slowly, and more is called unknown."""
    source_share: float = Field(0.5, ge=0, le=1)
    """λ₂, the source example's share of a mixture."""
    disagreement: Literal["deviation", "variance"] = "deviation"
    adversarial_weight: float = Field(0.5, ge=0)
    nuclear_weight: float = Field(1, ge=0)
    reversal_ramp: bool = False
    joint_batch: bool = False
    epochs: int = Field(5, ge=1)
    steps: int | None = Field(None, ge=1)
    """I, the steps of each phase. None scales it with the data."""
    batch_size: int = Field(48, ge=2)
    learning_rate: float = Field(0.03, gt=0)
    weight_decay: float = Field(5e-4, ge=0)

    @property
    def has_auxiliary(self) -> bool:
        return self.variant not in ("no-auxiliary", "osbp")

    @property
    def has_heads(self) -> bool:
        return self.variant not in ("no-cmmc", "no-cmmc-no-threshold", "osbp")

    def omega(self, heads: Tensor) -> Tensor:
        return (
            multi_criteria_score(heads)
            if self.disagreement == "deviation"
            else formulas.variance_score(heads)
        )

    def rule(self, pool: Evidence) -> Cut:
        """The variant's known score and threshold."""
        if self.variant in ("no-cmmc-no-threshold", "osbp"):
            return Cut(known_against_unknown, 0.5)
        threshold = self_tuned_threshold(known_mass(pool), self.pace)
        if self.variant == "no-cmmc":
            return Cut(top_known, threshold)
        return Cut(lambda evidence: self.omega(evidence.heads), threshold)
