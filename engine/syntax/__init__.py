"""Grammars, edit regions and validity."""
