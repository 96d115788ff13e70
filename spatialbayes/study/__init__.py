"""Fitting a model to a table and a map, its result, and storage."""
