"""SDM: Xie et al., "Learning Distinctive Margin toward Active Domain Adaptation", CVPR 2022."""

from adapt.methods.sdm.method import Sdm

__all__ = ["Sdm"]
