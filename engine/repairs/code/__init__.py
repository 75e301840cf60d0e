"""Searches for the edits that make code parse."""
