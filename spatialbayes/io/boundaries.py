"""Boundary files to a frame of areas."""

from spatialbayes.io.areas import as_areas

__all__ = ["as_areas"]
