"""LCAL: Wang et al., "Local Consistent Active Learning for Source Free Open-set Domain Adaptation", 2024."""

from adapt.methods.lcal.method import Lcal

__all__ = ["Lcal"]
