"""`acclimate benchmark scale`: the time, memory and accuracy of real `dvc repro` runs on large pools."""
