"""The person in the loop: batches go out to labeling tools, and answers come back into labels.csv."""
