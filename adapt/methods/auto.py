"""The default method."""

from adapt.methods.source_only import SourceOnly


class Auto(SourceOnly, frozen=True):
    pass
