"""TorchServe handlers.

Every archive ever built imports `handle` from `serve.handlers.classify` or `serve.handlers.query`, and holds
its model as `model.onnx`. Those three names must stay.
"""

ROUTES = ("classify", "query")
MODEL_FILE = "model.onnx"

DEVICE_VARIABLE = "ACCLIMATE_DEVICE"
CAPTURE_VARIABLE = "ACCLIMATE_CAPTURE"
PROVIDER_HEADER = "X-Execution-Provider"
