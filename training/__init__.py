"""Makes span adapters. Loaded only by `spanfill train`."""
