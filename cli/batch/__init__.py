"""The parts of `spanfill repair`: finding files, repairing them, writing them and reporting on them."""
