"""PLR-SA's options. docs/methods/plr-sa.md explains them."""

from typing import Literal

from pydantic import Field

from adapt.config.base import Settings


class Options(Settings, frozen=True):
    variant: Literal["full", "target-network", "target-svm"] = "full"

    vote: bool = True
    conditional_weight: float = Field(0.01, ge=0)
    """β."""
    soft_weight: float = Field(0.1, ge=0, lt=1)
    """a."""
    adversarial_weight: float = Field(0.1, ge=0)
    """γ."""
    iteration_weight: Literal["pseudo-labels", "loss", "none"] = "loss"
    accuracy_switch: bool = True
    temperature: float = Field(5, gt=0)
    detach_teacher: bool = True

    optimiser: Literal["adam", "sgd"] = "adam"
    steps: int = Field(150, ge=1)
    """Adam overfits the pseudo-labels in a longer run."""
    batch_size: int | None = Field(128, ge=1)
    hidden_size: int | None = Field(256, ge=1, le=8192)
    learning_rate: float | None = Field(None, gt=0)
    weight_decay: float = Field(1e-3, ge=0)
    svm_cost: float = Field(1, gt=0)
