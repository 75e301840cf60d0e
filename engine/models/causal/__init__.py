"""The partner: a small left-to-right model that proposes a line of its own and judges the others."""
