"""Makes a document fit a JSON Schema."""
