"""Diffusion models on the Qwen2 layout: DreamOn, Dream-Coder and Open-dCoder."""
