"""Chooses, fetches, loads and checks a model."""
