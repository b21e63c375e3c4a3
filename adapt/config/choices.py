"""The methods, query strategies and open-set rules that params.yaml may name, and where each lives."""

from typing import Any

from adapt.utils.registry import Registry

METHODS: Registry[Any] = Registry(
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

STRATEGIES: Registry[Any] = Registry(
    "a query strategy",
    {
        "herding": "adapt.query.herding:herding",
        "random": "adapt.query.uncertainty:random",
        "least-confidence": "adapt.query.uncertainty:least_confidence",
        "entropy": "adapt.query.uncertainty:entropy",
        "margin": "adapt.query.uncertainty:margin",
        "k-means": "adapt.query.diversity:k_means",
        "core-set": "adapt.query.diversity:core_set",
        "badge": "adapt.query.diversity:badge",
        "clue": "adapt.query.diversity:clue",
        "sdm": "adapt.methods.sdm.selection:distinctive_margin",
        "lcal": "adapt.methods.lcal.selection:local_diversity",
    },
)

RULES: Registry[Any] = Registry(
    "an open-set rule",
    {
        "entropy": "adapt.openset.entropy:fixed_entropy",
        "entropy-split": "adapt.openset.entropy:entropy_split",
        "self-tuned": "adapt.openset.self_tuned:self_tuned",
    },
)
