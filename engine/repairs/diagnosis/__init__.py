"""Finds syntax faults, and judges whether the code or the parser is wrong."""
