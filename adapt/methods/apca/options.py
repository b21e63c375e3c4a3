"""APCA's options. docs/methods/apca.md explains them."""

from typing import Literal

from pydantic import Field

from adapt.config.base import Settings
from adapt.methods.apca.formulas import Distance


class Options(Settings, frozen=True):
    variant: Literal["full", "mme", "ent", "s+t"] = "full"
    temperature: float = Field(0.05, gt=0)
    entropy_weight: float = Field(0.1, ge=0)
    prototype_weight: float = Field(0.1, ge=0)
    consistency_weight: float = Field(1, ge=0)
    kld_weight: float = Field(0.1, ge=0)
    confidence: float = Field(0.95, ge=0, lt=1)
    """τ, the confidence above which a weak view's prediction becomes the strong view's pseudo-label."""
    prototype_rate: float = Field(0.1, gt=0, le=1)
    """η, the weight of the newest batch in a prototype's moving average."""
    distance: Distance = "cosine"
    prototype_gradient: bool = False
    width: int = Field(512, ge=2, le=4096)
    steps: int | None = Field(None, ge=1)
    batch_size: int = Field(24, ge=1)
    learning_rate: float = Field(0.01, gt=0)
    weight_decay: float = Field(5e-4, ge=0)
