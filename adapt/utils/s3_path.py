"""A path in S3 whose key may hold any text."""

from typing import Any, Self

from upath._chain import FSSpecChainParser
from upath.implementations.cloud import S3Path

# UPath would read `::` in a key as a link in a chain of file systems. No key holds a NUL.
_NO_CHAINS = FSSpecChainParser()
_NO_CHAINS.link = "\0"


class KeyPath(S3Path):
    def __new__(cls, *_segments: Any, **_options: Any) -> Self:
        return object.__new__(cls)  # UPath's own would pick a class from the segments.

    def __init__(self, *segments: Any, **options: Any) -> None:
        # Joined here, since UPath takes a segment such as `cam1::a.png` for another protocol.
        url = "/".join(str(segment).removesuffix("/") for segment in segments)
        # A cached listing goes stale, and s3fs would search it at every open.
        options |= {"protocol": "s3", "chain_parser": _NO_CHAINS, "use_listings_cache": False}
        super().__init__(url if "://" in url else f"s3://{url}", **options)
