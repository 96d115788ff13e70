"""Standardisation, ratios, empirical Bayes and autocorrelation."""

from spatialbayes.rates.autocorrelation import Moran, moran, moran_of_values
from spatialbayes.rates.direct import direct_rates
from spatialbayes.rates.dispersion import Overdispersion, overdispersion
from spatialbayes.rates.indirect import expected_counts
from spatialbayes.rates.ratios import smr
from spatialbayes.rates.smoothing import empirical_bayes, local_empirical_bayes
from spatialbayes.rates.standards import STANDARDS

__all__ = [
    "STANDARDS",
    "Moran",
    "Overdispersion",
    "direct_rates",
    "empirical_bayes",
    "expected_counts",
    "local_empirical_bayes",
    "moran",
    "moran_of_values",
    "overdispersion",
    "smr",
]
