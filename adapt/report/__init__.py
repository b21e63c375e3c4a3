"""reports/index.html: the figures, charts and galleries of a run."""
