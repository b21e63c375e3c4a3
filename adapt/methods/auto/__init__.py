"""The default method. docs/methods/auto.md explains it."""

from adapt.methods.auto.method import Auto

__all__ = ["Auto"]
