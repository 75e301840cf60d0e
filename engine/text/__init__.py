"""Offsets, lines, edits and whitespace."""
