"""Counts in messages."""

import numpy as np


def counted(number: float | np.number, noun: str) -> str:
    """Put a number before a noun that takes "s" in the plural.

    >>> counted(1, "row"), counted(1200, "invalid polygon")
    ('1 row', '1,200 invalid polygons')
    """
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"
