"""Standardisation, ratios, empirical Bayes and autocorrelation."""
