"""Sums over the rows that share some labels, on integer codes."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from spatialbayes.errors import listing


class Groups:
    """The groups that some categorical columns form, numbered in the order of their categories.

    A table is grouped in a dozen ways while it is checked, and a pandas group-by for each would take several times as
    long as reading it. `codes` is each row's group, `first` each group's first row, and `sizes` its number of rows.
    """

    def __init__(self, frame: pd.DataFrame, columns: Sequence[str]) -> None:
        codes, count = np.zeros(len(frame), dtype=np.int64), 1
        for column in columns:
            labels = frame[column].array
            if count > 1:
                codes *= len(labels.categories)
            codes += labels.codes
            count *= len(labels.categories)
            if count > 4 * len(frame):
                codes, distinct = pd.factorize(codes, sort=True)
                count = len(distinct)
        sizes = np.bincount(codes, minlength=count)
        self.codes: NDArray[np.int64] = codes if sizes.all() else (np.cumsum(sizes > 0) - 1)[codes]
        self.sizes = sizes[sizes > 0]

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def first(self) -> NDArray[np.intp]:
        """The position of each group's first row."""
        first = np.full(len(self), len(self.codes))
        np.minimum.at(first, self.codes, np.arange(len(self.codes)))
        return first

    def sum(self, values: ArrayLike) -> NDArray[np.float64]:
        """Each group's total, which is NaN if any of its values is."""
        return np.bincount(self.codes, np.asarray(values, dtype=np.float64), len(self)).astype(np.float64, copy=False)

    def max(self, values: ArrayLike) -> NDArray[np.float64]:
        """Each group's largest value, passing over NaN."""
        largest = np.full(len(self), -np.inf)
        np.fmax.at(largest, self.codes, np.asarray(values, dtype=np.float64))
        return largest

    def varies(self, values: ArrayLike) -> NDArray[np.bool_]:
        """Whether each group holds more than one value."""
        values = np.asarray(values)
        return self.sum(values != values[self.first][self.codes]) > 0


def relabel(labels: pd.Series, changes: Mapping[str, str]) -> pd.Categorical:
    """Rename some categories, merging those that come to share a name."""
    return categorical(labels.array.codes, [changes.get(label, label) for label in labels.cat.categories.tolist()])


def categorical(codes: ArrayLike, labels: Sequence[str] | pd.Index) -> pd.Categorical:
    """Make a categorical from codes into `labels`, which may repeat. The categories keep their order."""
    merged, distinct = pd.factorize(pd.Index(labels, dtype="str"))
    return pd.Categorical.from_codes(
        merged.astype(np.min_scalar_type(-len(merged) - 1))[np.asarray(codes)], distinct, validate=False
    )


def labels_in(labels: pd.Series) -> pd.Index:
    """The categories that some row has."""
    used = np.zeros(len(labels.cat.categories), dtype=bool)
    used[labels.array.codes] = True
    return labels.cat.categories[used]


def among(labels: pd.Series, wanted: pd.Index) -> NDArray[np.bool_]:
    """Which rows have one of the `wanted` labels. On many labels this is far quicker than ``isin``."""
    return (wanted.get_indexer(labels.cat.categories) >= 0)[labels.array.codes]


def name_rows(frame: pd.DataFrame, columns: Sequence[str], most: int = 6) -> str:
    """Name the distinct labels of some rows, as ``adams / female / 70+``."""
    distinct = frame[list(columns)].drop_duplicates()
    shown = listing([" / ".join(map(str, row)) for row in distinct.head(most).to_numpy()])
    return shown if len(distinct) <= most else f"{shown} and {len(distinct) - most:,} more"
