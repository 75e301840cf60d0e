"""Reading, walking, settings, and the one privacy gate."""
