"""Edits that might repair a fault. Nothing here is verified yet."""
