"""Repairs logic bugs by trying candidates against a command."""
