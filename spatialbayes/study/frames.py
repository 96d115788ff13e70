"""DataFrames, polygons and settings as netCDF's plain arrays, and back. Nothing here can hold code."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    import xarray as xr

Arrays = dict[str, np.ndarray]


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_) else str(value)


def to_bytes(value: Any) -> np.ndarray:
    """JSON, as an array: netCDF's own strings cannot hold every character, nor a missing value."""
    return np.frombuffer(json.dumps(value, default=_plain).encode(), np.uint8)


def from_bytes(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def as_dataset(arrays: Arrays) -> xr.Dataset:
    import xarray as xr

    return xr.Dataset(
        {key: ([f"{key}_axis{axis}" for axis in range(array.ndim)], array) for key, array in arrays.items()}
    )


def _pack(values: pd.Series | pd.Index, key: str, arrays: Arrays) -> dict[str, Any]:
    """Put a column among ``arrays``, and return what is needed to rebuild it."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        arrays[key] = values.array.codes
        return {
            "kind": "category",
            "ordered": dtype.ordered,
            "levels": _pack(dtype.categories, f"{key}_levels", arrays),
        }
    if dtype.name == "geometry":
        import shapely

        shapes, crs = [shape or b"" for shape in shapely.to_wkb(values.to_numpy())], values.array.crs
        arrays[key] = np.frombuffer(b"".join(shapes), np.uint8)
        arrays[f"{key}_lengths"] = np.array([len(shape) for shape in shapes])
        return {"kind": "geometry", "crs": crs and crs.to_wkt()}
    if isinstance(dtype, pd.IntervalDtype):  # as pandas.cut makes
        ends = {end: _pack(getattr(values.array, end), f"{key}_{end}", arrays) for end in ("left", "right")}
        return {"kind": "interval", "closed": dtype.closed} | ends
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        arrays[key] = values.to_numpy().view(np.int64) if dtype.kind in "mM" else values.to_numpy()
        return {"kind": "numpy", "dtype": dtype.name}
    arrays[key] = to_bytes([None if pd.isna(value) is True else value for value in values.tolist()])
    is_restorable = dtype.kind in "biufM" or isinstance(dtype, pd.StringDtype | pd.PeriodDtype)
    return {"kind": "json", "dtype": dtype.name if is_restorable else "object"}


def _unpack(about: dict[str, Any], key: str, arrays: Arrays) -> Any:
    if about["kind"] == "interval":
        left, right = (_unpack(about[end], f"{key}_{end}", arrays) for end in ("left", "right"))
        return pd.arrays.IntervalArray.from_arrays(left, right, about["closed"])
    stored = arrays[key]
    if about["kind"] == "category":
        return pd.Categorical.from_codes(stored, _unpack(about["levels"], f"{key}_levels", arrays), about["ordered"])
    if about["kind"] == "geometry":
        from geopandas.array import from_wkb

        pieces = np.split(stored, arrays[f"{key}_lengths"].cumsum()[:-1])
        return from_wkb(np.array([piece.tobytes() or None for piece in pieces], dtype=object), crs=about["crs"])
    if about["kind"] == "numpy":
        return stored.astype(about["dtype"])
    return pd.Series(from_bytes(stored), dtype=about["dtype"]).array


def pack_frame(frame: pd.DataFrame) -> Arrays:
    arrays: Arrays = {}
    columns = [_pack(column, f"column{place}", arrays) for place, (_, column) in enumerate(frame.items())]
    about = {"names": frame.columns.tolist(), "columns": columns, "index": _pack(frame.index, "index", arrays)}
    return arrays | {"about": to_bytes(about)}


def unpack_frame(arrays: Arrays) -> pd.DataFrame:
    about = from_bytes(arrays["about"])
    index = pd.Index(_unpack(about["index"], "index", arrays))
    columns = {place: _unpack(column, f"column{place}", arrays) for place, column in enumerate(about["columns"])}
    series = {place: pd.Series(values, dtype=values.dtype) for place, values in columns.items()}
    return pd.DataFrame(series, index=range(len(index))).set_axis(index).set_axis(about["names"], axis=1)
