"""Formula text to a design matrix and a list of terms."""
