"""Predicts the next edit from the last few."""
