"""Finds faults and fixes. Every syntax fix leaves through `repairer`, past `guard`."""
