"""From bytes to a prediction: decoding, the onnxruntime session, metadata, selection and drift."""
