"""From a fitted model to one checked ONNX file and its TorchServe archives."""

BACKBONE_GRAPH = "backbone.onnx"
HEAD_GRAPH = "head.onnx"
