"""Reading what users bring: image folders, feature files, labels and the benchmark data sets."""
