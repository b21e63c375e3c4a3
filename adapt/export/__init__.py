"""From a fitted model to one checked ONNX file and its TorchServe archives."""
