"""Reading what users bring: image folders, feature files, labels and the benchmark data sets."""

CAPTURED = "captured"
"""The target that holds served images."""
