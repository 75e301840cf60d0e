"""Mends the syntax of JSON, YAML and TOML."""
