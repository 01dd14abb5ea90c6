"""Observations to incident reports: the model, the baseline, allow rules and incidents."""
