"""Refusing, before any training, a method that cannot work on the data it is given."""

from collections.abc import Collection
from dataclasses import dataclass

from adapt.methods.base import Method, Need
from adapt.utils.names import first_few
from serve.errors import InputError


class Unsuitable(InputError):
    """The method cannot work on this data with these settings, so trying again will not help."""


@dataclass(frozen=True)
class Situation:
    """What is known of the data so far. The defaults meet every need."""

    has_source_data: bool = True
    source_size: int = 0
    target_size: int = 0
    unlabelled_classes: Collection[str] = ()
    new_classes: Collection[str] = ()
    finetune: bool = False
    known_loss: bool = False


def check_needs(name: str, method: Method, data: Situation) -> None:
    needs = method.needs()
    if Need.SOURCE_DATA in needs and not data.has_source_data:
        reason = "trains on the source data, and there is none; give --source, or use auto or lcal"
    elif Need.EQUAL_FEATURE_SIZES in needs and data.source_size != data.target_size:
        reason = (
            f"needs features of one size, but the source has {data.source_size} and the target "
            f"{data.target_size}; compute both with one network, or use auto or plr-sa"
        )
    elif Need.FROZEN_BACKBONE in needs and data.finetune:
        reason = "works on fixed features; set backbone.finetune to false"
    elif Need.SOURCE_OF_EVERY_CLASS in needs and data.new_classes:
        reason = f"cannot learn a class that the source lacks ({first_few(list(data.new_classes))}); use auto"
    elif Need.LABEL_IN_EVERY_CLASS in needs and data.unlabelled_classes:
        reason = (
            f"needs a labelled target example of every class, and has none of "
            f"{first_few(list(data.unlabelled_classes))}; add them to labels.csv, or use --shots"
        )
    elif data.known_loss and not method.honours_known_loss:
        reason = "cannot aim at open_set.known_loss; set open_set.threshold, or use auto"
    else:
        return
    raise Unsuitable(f"the method {name} {reason}")
