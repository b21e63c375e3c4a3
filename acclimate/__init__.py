"""Adapt an image classifier to new images with few labels, and let it answer "unknown".

`Learner` asks for labels and fits a model. `load` runs an exported model, and needs no PyTorch.
"""

import pkgutil
import random
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adapt.active.batch import Batch as Batch
    from adapt.active.learner import Learner as Learner
    from adapt.utils.console import show_progress as show_progress
    from serve.errors import InputError as InputError
    from serve.errors import LabelError as LabelError
    from serve.errors import ParameterError as ParameterError
    from serve.errors import UnreadableImage as UnreadableImage
    from serve.inference.model import Model as Model
    from serve.inference.model import load as load
    from serve.inference.predictions import Prediction as Prediction
    from serve.inference.predictions import Predictions as Predictions

    __version__: str

# Each is imported on first use, since PyTorch alone takes seconds.
_MODULES = {
    "Batch": "adapt.active.batch",
    "Learner": "adapt.active.learner",
    "show_progress": "adapt.utils.console",
    "InputError": "serve.errors",
    "LabelError": "serve.errors",
    "ParameterError": "serve.errors",
    "UnreadableImage": "serve.errors",
    "Model": "serve.inference.model",
    "load": "serve.inference.model",
    "Prediction": "serve.inference.predictions",
    "Predictions": "serve.inference.predictions",
}

if not TYPE_CHECKING:  # Or a type checker would accept any name.
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return pkgutil.resolve_name("importlib.metadata:version")("acclimate")
        if name not in _MODULES:
            raise AttributeError(f"module 'acclimate' has no attribute {name!r}")
        state = random.getstate()  # Importing rich draws a number, which would shift the user's seeded ones.
        globals()[name] = pkgutil.resolve_name(f"{_MODULES[name]}:{name}")
        random.setstate(state)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted(_MODULES)
