"""An optional front for TorchServe with what it cannot offer: a lasting key and Label Studio's routes."""
