"""reports/index.html, and what it shares with the labeling page."""
