"""PLR-SA's options. docs/methods/plr-sa.md explains them."""

from typing import Literal

from pydantic import Field

from adapt.config.base import Settings


class Options(Settings, frozen=True):
    variant: Literal["full", "target-network", "target-svm"] = "full"
    """The last two are the paper's baselines NNt and SVMt, which learn from the labelled target alone."""

    vote: bool = True
    """Off, every prediction is accepted as a pseudo-label."""
    conditional_weight: float = Field(0.01, ge=0)
    """β."""
    soft_weight: float = Field(0.1, ge=0, lt=1)
    """a."""
    adversarial_weight: float = Field(0.1, ge=0)
    """γ."""
    iteration_weight: Literal["pseudo-labels", "loss", "none"] = "loss"
    """What w = q/Q multiplies: the accepted rows within each target centroid, L_cd as a whole, or nothing."""
    accuracy_switch: bool = True
    temperature: float = Field(5, gt=0)
    detach_teacher: bool = True
    """Off, the gradient of L_soft also reaches the source's soft labels, as in SSAN."""

    optimiser: Literal["adam", "sgd"] = "adam"
    """Adam is STN's. SSAN's SGD needs thousands of steps."""
    steps: int = Field(150, ge=1)
    """Adam overfits the pseudo-labels in a longer run."""
    batch_size: int | None = Field(128, ge=1)
    """About how many source rows, and how many unlabelled rows, a step reads. None is all of them."""
    hidden_size: int | None = Field(256, ge=1, le=8192)
    """None is halfway between an encoder's input and output."""
    learning_rate: float | None = Field(None, gt=0)
    """None is 0.001 for Adam and 0.1 for SGD."""
    weight_decay: float = Field(1e-3, ge=0)
    svm_cost: float = Field(1, gt=0)
    """The C of `target-svm`."""
