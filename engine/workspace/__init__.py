"""What may be read in a workspace, and the definitions that a hole needs from it."""
