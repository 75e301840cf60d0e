"""How usual a run of tokens is, by counts from public code and from the file itself."""
