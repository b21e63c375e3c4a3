"""`acclimate benchmark workbench` and `acclimate benchmark person`."""
