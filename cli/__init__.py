"""The `spanfill` command."""
