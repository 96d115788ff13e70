"""The functions that a formula may call.

formulaic evaluates Python. Allowing only these keeps a formula in a saved fit or a settings file from being code.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS, stateful_transform


def _remembered(summary: Callable[..., Any]) -> Callable[..., Any]:
    """Keep the value from the fitted rows, or ``x - np.mean(x)`` would undo any change to x in a prediction."""

    @stateful_transform
    def of_fitted_rows(*values: Any, _state: Any = None, **options: Any) -> Any:
        if "value" not in _state:
            _state["value"] = summary(*values, **options)
        return _state["value"]

    return of_fitted_rows


FUNCTIONS = {name: TRANSFORMS[name] for name in TRANSFORMS if name not in {"np", "contr", "Q", "lag"}} | {
    "sqrt": np.sqrt,
    "abs": np.abs,
    "log1p": np.log1p,
    "offset": lambda values: values,
}
NUMPY_FUNCTIONS = (
    {name: function for name, function in vars(np).items() if isinstance(function, np.ufunc) and not function.signature}
    | {name: getattr(np, name) for name in ("where", "clip", "digitize", "round")}
    | {name: _remembered(getattr(np, name)) for name in ("mean", "median", "std", "quantile", "min", "max")}
)
CONTRASTS = {"treatment", "sum", "helmert", "diff", "poly", "SAS"}
CONTEXT = FUNCTIONS | {"np": SimpleNamespace(**NUMPY_FUNCTIONS)}
