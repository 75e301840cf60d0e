"""One file a feature of the protocol, with what only they use."""
