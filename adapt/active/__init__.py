"""The rounds of active learning, and the `Learner` that runs them."""
