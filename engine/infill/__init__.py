"""The one way to mask a range, fill it, and fit, verify and score the fillings."""
