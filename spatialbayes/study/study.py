"""The user's side of a fit: the table, the map, and what was done to them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spatialbayes.io.rows import RowNames
from spatialbayes.study.measures import Column
from spatialbayes.study.region import Region


@dataclass(frozen=True)
class Study:
    """The model's rows are those of ``table``, and then the ``absent`` areas."""

    formula: str
    table: pd.DataFrame
    absent: pd.Index
    keys: list[str]  # the columns that say which row is which
    region: Region
    notes: list[str]
    exposure: Column  # as it was given, for predicting new rows
    merged: pd.DataFrame | None = None  # by position, each row that recode= merged: its parts' sums of every number

    @property
    def row_ids(self) -> pd.Index:
        return pd.Index(self.table[self.region.id]).append(self.absent)

    @property
    def row_names(self) -> RowNames:
        return RowNames(self.labels, self.labels if self.region.id is None else self.row_ids)

    @property
    def labels(self) -> pd.Index:
        """The table's index, continued over the absent areas, so that results align with the table in pandas."""
        index = self.table.index
        if not len(self.absent):
            return index
        if index.dtype.kind not in "iu" or index.hasnans:
            return index.append(self.absent)
        return index.astype(np.int64).append(pd.RangeIndex(len(self.absent)) + int(index.max()) + 1)
