"""The sampler for latent Gaussian models, on plain arrays."""
