"""Reads what linters and compilers report, and proposes changes that may mend it."""
