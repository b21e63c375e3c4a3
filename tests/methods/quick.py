"""Short schedules, for tests of everything but how well a method learns."""

from collections import defaultdict

QUICK = defaultdict(
    dict,
    {
        "lcal": {"epochs": 2},
        "spl-osda": {"epochs": 2, "steps": 15},
        "apca": {"steps": 20},
        "plr-sa": {"steps": 20},
    },
)
