"""Released models, and the record of which one is live."""
