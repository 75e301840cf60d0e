"""Changes to code that is already there."""
