"""Scoring models. Apart from the simulated oracle, only this package sees the truth."""
