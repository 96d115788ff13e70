"""A long table's risks as a map layer that holds each polygon once."""

import numpy as np
import pandas as pd

from spatialbayes.study.layout import splitting_columns
from spatialbayes.study.result import Fit
from spatialbayes.study.units import group_numbers, titles_of

_SPREAD = ["mean", "lower", "upper", "exceedance"]
_MOST_CELLS = 400  # a GeoPackage holds 2,000 columns


def by_area(result: Fit, risk: pd.DataFrame, time: str | None) -> pd.DataFrame:
    """Columns such as ``mean_2019`` for each period and disease, or only the polygons if that cannot be done."""
    study, id = result.study, result.study.region.id
    if study.row_ids.is_unique:
        return risk
    names = [name for name in splitting_columns(study, result.posterior.model) if name != time]
    keys = study.table[[*names, *filter(None, [time])]]
    layer = risk.loc[
        ~study.row_ids.duplicated(), [id, *risk.columns.intersection(["name"]).difference([id]), "geometry"]
    ]
    layer, cells = layer.reset_index(drop=True), group_numbers(keys)
    titles = titles_of(keys.iloc[np.unique(cells, return_index=True)[1]]).str.replace(r"\W+", "_", regex=True)
    places = pd.Index(layer[id]).get_indexer(study.table[id])
    is_spreadable = titles.str.casefold().is_unique and pd.Index(places * len(titles) + cells).is_unique
    if len(titles) > _MOST_CELLS or not is_spreadable:
        return layer.assign(note="Join risk.csv to these polygons by id.")
    values = np.full((len(layer), len(titles), len(_SPREAD)), np.nan)
    values[places, cells] = risk[_SPREAD].to_numpy()[: len(cells)]
    columns = [f"{name}_{title}" for title in titles for name in _SPREAD]
    return layer.join(pd.DataFrame(values.reshape(len(layer), -1), columns=columns))
