"""What a table of results has one row for: the model's rows, or groups of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from spatialbayes.arrays import Floats, Integers
from spatialbayes.errors import InputError, listing
from spatialbayes.io.columns import find_column
from spatialbayes.io.ids import id_texts
from spatialbayes.model.specification import Specification
from spatialbayes.study.posterior import Posterior
from spatialbayes.study.region import has_column
from spatialbayes.study.study import Study

By = str | Sequence[str] | None
DrawsOf = Callable[[Integers], Floats]


@dataclass(frozen=True)
class Units:
    keys: pd.DataFrame
    groups: Integers  # the unit of each of the model's rows, or -1
    weights: Floats  # each row's share of its unit
    is_grouped: bool

    def __len__(self) -> int:
        return len(self.keys)

    def total(self, values: Floats) -> Floats:
        """The sum over each unit's rows, which is NaN if any of them is."""
        counted = self.groups >= 0
        return np.bincount(self.groups[counted], values[counted], minlength=len(self)).astype(float)

    def averaging(self, posterior: Posterior, draws_of: DrawsOf) -> DrawsOf:
        """From draws by row to their weighted means by unit."""
        if not self.is_grouped:
            return draws_of
        rows = np.flatnonzero(self.weights > 0)
        shares = csr_array((self.weights[rows], (self.groups[rows], rows)), (len(self), len(self.groups)))

        def means(units: Integers) -> Floats:
            chosen = shares[units].tocoo()
            totals = np.zeros((len(units), *posterior.shape))
            totals[np.bincount(chosen.row, minlength=len(units)) == 0] = np.nan
            for block in posterior.blocks(chosen.nnz) if chosen.nnz else []:
                owners, firsts = np.unique(chosen.row[block], return_index=True)
                weighted = chosen.data[block, None, None] * draws_of(chosen.col[block])
                totals[owners] += np.add.reduceat(weighted, firsts) if len(firsts) < len(block) else weighted
            return totals

        return means


def _row_values(study: Study, name: str) -> pd.Series:
    """A column of the table or of the map, for each of the model's rows."""
    table, areas = study.table, study.region.areas
    is_on_map = areas is not None and has_column(areas, name)
    if areas is not None and is_on_map and not has_column(table, name):
        return areas[find_column(areas, name)].loc[study.row_ids].reset_index(drop=True)
    column = table[find_column(table, name)].reset_index(drop=True)
    if not len(study.absent):
        return column
    if column.name == study.region.id:
        return pd.Series(study.row_ids, name=column.name)
    if areas is not None and is_on_map:
        # The map may spell a group otherwise, as "1" for 1, and that must not make a second group of it.
        spellings = dict(zip(id_texts(column), column, strict=True))
        from_map = areas[find_column(areas, name)].loc[study.absent]
        values = [spellings.get(text, value) for text, value in zip(id_texts(from_map), from_map, strict=True)]
        return pd.concat([column, pd.Series(values)], ignore_index=True).rename(column.name)
    # A nullable type keeps the year 2019 from becoming 2019.0 beside a blank.
    column = column.convert_dtypes() if column.dtype.kind in "biu" else column
    return column.reindex(range(len(table) + len(study.absent)))


def units_of(study: Study, model: Specification, by: By = None) -> Units:
    count = len(model.outcome.lower)
    names = study.keys if by is None else [by] if isinstance(by, str) else list(by)
    keys = pd.DataFrame(
        {column.name: column for column in (_row_values(study, name) for name in names)}, index=range(count)
    )
    if by is None:
        return Units(keys.set_axis(study.labels), np.arange(count), np.ones(count), is_grouped=False)
    if (blank := keys.isna().any(axis=1).to_numpy() & (np.arange(count) < len(study.table))).any():
        raise InputError(
            f"Every row needs a group, but {listing(names)} is blank in rows {listing(study.row_names[blank])}."
        )
    groups = (
        keys.groupby(list(keys), observed=True).ngroup().fillna(-1).to_numpy(np.int64)
        if names
        else np.zeros(count, np.int64)
    )
    labels, firsts = np.unique(groups, return_index=True)
    weights = np.nan_to_num(model.outcome.exposure) * (groups >= 0)
    # An area with no exposure adds nothing to a group, but alone it keeps its own risk.
    weights[(np.bincount(groups + 1, weights)[groups + 1] == 0) & (groups >= 0)] = 1.0
    weights /= np.maximum(np.bincount(groups + 1, weights)[groups + 1], 1e-300)
    counted = np.where((weights > 0) | ~np.isnan(model.outcome.lower), groups, -1)
    return Units(keys.iloc[firsts[labels >= 0]].reset_index(drop=True), counted, weights, is_grouped=True)
