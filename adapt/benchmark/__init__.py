"""`acclimate benchmark`: studies become runs, runs are stored, and stored runs become tables."""
