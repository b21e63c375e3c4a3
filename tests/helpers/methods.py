"""Short schedules, for tests of everything but how well a method learns."""

from collections import defaultdict

QUICK = defaultdict(
    dict,
    {
        "sdm": {"epochs": 3, "first_selection": 1, "selection_interval": 1, "min_steps": 5},
        "lcal": {"epochs": 2, "min_steps": 4},
        "spl-osda": {"epochs": 2, "steps": 15},
        "apca": {"steps": 8, "width": 32},
        "plr-sa": {"steps": 8, "hidden_size": 32},
    },
)

# Every loop has several epochs, each of several steps.
FINE_TUNING = {
    "sdm": {"epochs": 3, "first_selection": 1, "selection_interval": 1, "min_steps": 1, "batch_size": 16},
    "lcal": {"epochs": 2, "min_steps": 4, "batch_size": 12, "neighbours": 3},
    "spl-osda": {"epochs": 2, "steps": 2, "heads": 2, "batch_size": 8},
    "apca": {"steps": 6, "batch_size": 6, "width": 16},
}
