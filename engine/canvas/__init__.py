"""The bounded plain text that a denoiser sees."""
