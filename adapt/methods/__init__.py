"""Training methods. A new one is one module and one line here."""

from typing import TYPE_CHECKING

from adapt.registry import Registry

if TYPE_CHECKING:
    from adapt.methods.base import Method

METHODS: "Registry[type[Method]]" = Registry(
    "a method",
    {
        "auto": "adapt.methods.auto:Auto",
        "source-only": "adapt.methods.source_only:SourceOnly",
        "sdm": "adapt.methods.sdm:Sdm",
        "lcal": "adapt.methods.lcal:Lcal",
        "spl-osda": "adapt.methods.spl_osda:SplOsda",
        "apca": "adapt.methods.apca:Apca",
        "plr-sa": "adapt.methods.plr_sa:PlrSa",
    },
)
