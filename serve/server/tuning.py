"""How TorchServe batches, queues and limits requests.

None of this is in the archives, so old archives gain from later tuning.
"""

from serve.handlers.schemas import MAX_REQUEST_BYTES
from serve.inference.runtime import Device
from serve.utils.cores import usable_cores

QUEUE_LENGTH = 100
START_SECONDS = 300
"""For a worker to load its model. TorchServe would allow 120, and then restart it."""
JVM_OPTIONS = (
    # Waiting requests fill the heap, and one that does not fit is refused.
    "-Xms32m",
    "-Xmx1g",
    # Uploads, and batches on their way to a worker, have room of their own.
    "-XX:MaxDirectMemorySize=3g",
    # The JVM only passes bytes on. Parallel collection and the optimising compiler would cost it cores.
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
)
FRONTEND_PROPERTIES = {
    "vmargs": " ".join(JVM_OPTIONS),
    "prefer_direct_buffer": "true",
    "max_request_size": MAX_REQUEST_BYTES,
    "job_queue_size": QUEUE_LENGTH,
    "decode_input_request": "false",
    "metrics_mode": "prometheus",
    "model_metrics_auto_detect": "true",  # Those of metrics.py need no second declaration.
}
"""Lines of config.properties. Addresses, keys and the model store are torchserve.py's."""


def worker_settings(route: str, device: Device) -> dict[str, int]:
    """For every version of `route`, under the names that a TorchServe model's configuration uses.

    One worker uses every core, so a second would only take memory. Delays are in
    milliseconds, where 0 would mean 100, and timeouts in seconds.
    """
    batch = 32 if device == "cuda" else min(max(8, 4 * usable_cores()), 64)
    routes = {
        "classify": {"batchSize": batch, "maxBatchDelay": 1, "responseTimeout": 120},
        "query": {"batchSize": 1, "responseTimeout": 1800},
    }
    return {"minWorkers": 1, "maxWorkers": 1, "startupTimeout": START_SECONDS, **routes[route]}
