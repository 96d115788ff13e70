"""``spatialbayes rates``: standardised ratios and rates, simple smoothing, and two tests."""

from pathlib import Path
from typing import Any

import pandas as pd

from spatialbayes import rates
from spatialbayes.cli import inputs
from spatialbayes.cli.options import Counts, Files, Links
from spatialbayes.cli.outputs import say
from spatialbayes.errors import InputError
from spatialbayes.io.columns import as_numbers, find_column
from spatialbayes.io.joins import align_table
from spatialbayes.io.output import staged_folder, write_table
from spatialbayes.study.risks import NOT_AGE_ADJUSTED


def _by_area(table: pd.DataFrame, id: str, known: pd.Index, files: Files, counts: Counts) -> pd.DataFrame:
    """Observed and expected cases from a table that has one row for each area."""
    source = counts.expected or counts.population
    if not (counts.cases and source) or (counts.expected and counts.population):
        raise InputError("Name the counts with --cases, and give either --expected or --population.")
    columns = {"observed": counts.cases, "expected": source}
    table = table[[id]].assign(
        **{key: as_numbers(table[find_column(table, name)], what=f"column {name!r}") for key, name in columns.items()}
    )
    options: dict[str, Any] = {"recode": inputs.recoding(files), "unmatched": files.unmatched}
    table, _ = align_table(table, id, known, cases="observed", sums=list(columns), keep=[], **options)
    if counts.expected:
        return table
    totals = table[list(columns)].dropna().sum()
    return table.assign(expected=table["expected"] * totals["observed"] / totals["expected"])


def _renamed(table: pd.DataFrame, id: str, estimate: str, name: str) -> pd.DataFrame:
    return table.set_index(id)[[estimate, "lower", "upper"]].set_axis([name, f"{name}_lower", f"{name}_upper"], axis=1)


def run_rates(boundaries: Path, out: Path, files: Files, counts: Counts, links: Links, standard: str | None) -> None:
    inputs.refuse_stray_options(counts)
    if standard and not counts.strata:
        raise InputError("--standard needs --strata, of which the first is the column of ages.")
    areas, table, id = inputs.read_inputs(boundaries, files)
    direct = []
    if counts.strata:
        shared = inputs.stratified(table, id, areas, files, counts)
        if standard:
            age = inputs.names(counts.strata)[0]
            direct.append(
                _renamed(rates.direct_rates(table, age=age, standard=standard, **shared), id, "rate", "direct_rate")
            )
        table = inputs.standardised(table, counts, shared)[[id, "observed", "expected"]]
    else:
        table = _by_area(table, id, areas.index, files, counts)

    basic: dict[str, Any] = {"id": id, "fractional": counts.fractional}
    spatial = basic | {"areas": areas, "graph": inputs.graph_for(areas, links), "trust_graph": links.trust_graph}
    columns = [
        _renamed(rates.smr(table, **basic), id, "smr", "smr"),
        _renamed(rates.empirical_bayes(table, **basic), id, "smoothed", "global_eb"),
        _renamed(rates.local_empirical_bayes(table, **spatial), id, "smoothed", "local_eb"),
    ]
    result, findings = (
        table.set_index(id).join([*columns, *direct]),
        [rates.moran(table, **spatial), rates.overdispersion(table, **basic)],
    )
    is_crude = bool(counts.population and not counts.strata)
    with staged_folder(out, inputs=inputs.input_paths(boundaries, files, counts, links)) as folder:
        write_table(result.assign(note=NOT_AGE_ADJUSTED) if is_crude else result, folder / "rates.csv")
    say("\n".join([*map(str, findings), *[NOT_AGE_ADJUSTED] * is_crude, f"Wrote rates.csv in {out}"]))
