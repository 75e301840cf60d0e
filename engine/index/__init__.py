"""What the workspace knows: its definitions."""
