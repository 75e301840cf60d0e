"""Models and the sampler. `interface` and `catalog` import no torch; the rest does."""
