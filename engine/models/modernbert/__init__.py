"""ModernBERT with a span adapter."""
