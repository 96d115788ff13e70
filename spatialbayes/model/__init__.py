"""Terms, families and priors as users name them, lowered to the sampler's arrays."""
