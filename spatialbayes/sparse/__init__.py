"""Compiled sparse Cholesky factors, solves and selected inverses. Knows no statistics."""
