"""From a cursor to verified suggestions."""
