"""Bayesian disease mapping: from a shapefile and case counts to risk maps."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, because the geospatial stack takes seconds to import.
_HOMES = {
    "ConvergenceWarning": "errors",
    "DataNotice": "errors",
    "InputError": "errors",
}
_MODULES = {"datasets": "datasets", "rates": "rates"}

__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
