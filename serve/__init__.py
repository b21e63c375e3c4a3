"""The online half of Acclimate: runs an exported model with onnxruntime. Imports neither torch nor adapt."""

import os

# onnxruntime reports its first event on import, before its Python switch can be reached.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
