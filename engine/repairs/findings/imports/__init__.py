"""Missing imports and includes: from the standard library, or as the workspace's other files write them."""
