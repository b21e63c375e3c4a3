"""The check that every stored format shares."""

from serve.errors import InputError


def refuse_newer(what: object, version: object, supported: int) -> None:
    """Call this before parsing the rest, which a newer release may have changed."""
    if isinstance(version, int) and version > supported:
        raise InputError(f"{what} has format version {version}; upgrade Acclimate to open it")
