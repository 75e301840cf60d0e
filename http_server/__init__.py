"""The routes of `spanfill serve`."""
