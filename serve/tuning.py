"""How TorchServe batches, queues and limits requests.

None of this is in the archives, so old archives gain from later tuning.
"""

from serve.runtime import Device
from serve.schemas import MAX_REQUEST_BYTES

# Delays are in milliseconds, where 0 would mean 100, and timeouts in seconds.
WORKERS = {
    "classify": {"batchSize": 8, "maxBatchDelay": 1, "responseTimeout": 120},
    "query": {"batchSize": 1, "responseTimeout": 1800},
}


def worker_settings(route: str, device: Device) -> dict[str, int]:
    """For every version of `route`, under the names that a TorchServe model's configuration uses."""
    return {"minWorkers": 1, "maxWorkers": 1, **WORKERS[route]}


def frontend_properties() -> dict[str, object]:
    """Lines of config.properties. Addresses, keys and the model store are torchserve.py's."""
    return {
        "max_request_size": MAX_REQUEST_BYTES,
        "decode_input_request": "false",
        "metrics_mode": "prometheus",
    }
