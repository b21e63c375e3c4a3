"""Starting, tuning and swapping TorchServe."""
