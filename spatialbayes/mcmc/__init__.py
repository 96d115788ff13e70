"""The Metropolis decision, running chains, progress and diagnostics. Knows no maps or formulas."""
