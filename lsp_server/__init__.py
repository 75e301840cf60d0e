"""The language server: the protocol and nothing else."""
