"""``spatialbayes fit``: run the model, write its files, and say what it found."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from spatialbayes.cli import inputs, periods, strata
from spatialbayes.cli.formula import formula_for, refuse_lost_columns
from spatialbayes.cli.layer import by_area
from spatialbayes.cli.options import Counts, Files, Links, Model, Sampling
from spatialbayes.cli.outputs import SURE, listed, save_figure, say
from spatialbayes.cli.wording import for_command_line, recorded_notices
from spatialbayes.errors import InputError
from spatialbayes.io.columns import find_column
from spatialbayes.io.output import refuse_overwrite, staged_folder, write_table
from spatialbayes.study.fitting import fit
from spatialbayes.study.questions import require_threshold
from spatialbayes.study.region import has_column
from spatialbayes.study.result import Fit
from spatialbayes.study.risks import NOT_CONVERGED, caveats, risk_name
from spatialbayes.study.trends import periods_in

OUTPUTS = ("risk.csv", "risk.gpkg", "summary.csv", "risk.png", "exceedance.png", "fit.nc")

TIME_OUTPUTS = ("rising.csv", "rising.png", "trend.png")


def _require_periods(table: pd.DataFrame, id: str, time: str) -> None:
    """Find before sampling whatever would stop the trends from being worked out after it."""
    periods_in(table[time])
    if table.groupby(find_column(table, id))[time].nunique().max() < 2:
        raise InputError(f"--time needs a row for each area and period, but no area has more than one {time!r}.")


def _arguments(boundaries: Path, files: Files, counts: Counts, links: Links, model: Model) -> dict[str, Any]:
    """Read the files, and give what `fit` takes."""
    strata.refuse_stray_options(counts)
    options = {name: getattr(model, name) for name in ("family", "trials", "standard_errors", "repeated", "priors")}
    options |= {"suppressed": inputs.hidden_ranges(model.suppressed), "fractional": counts.fractional}
    with recorded_notices() as notices:
        areas, table, id = inputs.read_inputs(boundaries, files)
        formula, counts = formula_for(model, counts, id)
        if counts.strata:
            shared = strata.stratified(table, id, areas, files, counts)
            source, table = table, strata.standardised(counts, shared, model.time)
            refuse_lost_columns(formula, source, table)
            options |= {"expected": "expected"}
        else:
            # Any other number, such as 2019, is a mistaken column name and not everybody's population.
            options |= {"expected": counts.expected, "population": 1 if counts.population == "1" else counts.population}
            options |= {"recode": inputs.recoding(files, areas.index)}
        if model.time:
            _require_periods(table, id, find_column(table, model.time))
        options |= inputs.graph_options(areas, links)
    table.attrs["notes"] = notices  # so that the saved fit records all that was done to its input
    return options | {"formula": formula, "data": table, "areas": areas, "id": id, "unmatched": files.unmatched}


def _with_names(result: Fit, risk: pd.DataFrame) -> pd.DataFrame:
    """Put the areas' names beside their ids, if the map has a column called name."""
    areas, id = result.study.region.areas, result.study.region.id
    if areas is not None and has_column(areas, "name") and not has_column(risk, "name"):
        risk.insert(1, "name", areas[find_column(areas, "name")].loc[risk[id]].array)
    return risk


def _describe(result: Fit, risk: pd.DataFrame, threshold: float) -> list[str]:
    model, keys = result.posterior.model, list(risk.columns[: risk.columns.get_loc("observed")])
    lines = [
        f"Model: {result.study.formula} ({model.family.name}, seed {result.seed})",
        for_command_line(result.convergence),
        *caveats(model),
    ]
    if len(effects := result.rate_ratios()):
        lines += [
            "",
            f"Each {effects['measure'].iloc[0]}, per unit or against the first category (95% interval):",
        ]
        lines += [f"  {name}: {text}" for name, text in effects["text"].items()]
    raised = risk[risk["exceedance"] >= SURE].sort_values(["exceedance", "lower"], ascending=False)
    rule = f"a {risk_name(model)} above {threshold:.3g} with probability at least {SURE}"
    lines += ["", f"{len(raised):,} of {len(risk):,} {'areas' if risk[keys[0]].is_unique else 'rows'} have {rule}."]
    lines += ["The most surely raised (mean and 95% interval):"] * bool(len(raised))
    return lines + listed(raised, keys, "exceedance")


def _noted(result: Fit, table: pd.DataFrame) -> pd.DataFrame:
    """A table is passed on without the words that the command printed."""
    notes = list(table["note"][:1]) if "note" in table else caveats(result.posterior.model)
    note = " ".join(notes + [NOT_CONVERGED] * (not result.converged))
    return table.assign(note=note) if note else table


def _write(result: Fit, risk: pd.DataFrame, threshold: float, time: str | None, folder: Path) -> None:
    write_table(_noted(result, risk), folder / "risk.csv")
    write_table(_noted(result, by_area(result, risk, time)), folder / "risk.gpkg")
    write_table(_noted(result, result.summary().rename_axis("parameter")), folder / "summary.csv")
    panels = periods.panel_options(result, time)
    save_figure(lambda: result.map("risk", **panels), folder / "risk.png")
    save_figure(lambda: result.map("exceedance", threshold=threshold, **panels), folder / "exceedance.png")
    result.save(folder / "fit.nc")


def _write_trends(result: Fit, rising: pd.DataFrame, time: str, folder: Path) -> None:
    groups = periods.trend_groups(result, time)
    write_table(_noted(result, rising), folder / "rising.csv")
    save_figure(lambda: result.map("rising", time=time, by=groups), folder / "rising.png")
    save_figure(lambda: result.trend(time=time, by=groups), folder / "trend.png")


def run_fit(
    boundaries: Path, out: Path, files: Files, counts: Counts, links: Links, model: Model, sampling: Sampling
) -> bool:
    """Returns whether the run converged."""
    sources = inputs.input_paths(boundaries, files, counts, links)
    outputs = OUTPUTS + TIME_OUTPUTS * bool(model.time)
    refuse_overwrite([out / name for name in outputs], sources)
    if model.threshold is not None:
        require_threshold(model.threshold)
    with staged_folder(out, inputs=sources) as folder:
        result = fit(**_arguments(boundaries, files, counts, links, model), **asdict(sampling))
        threshold = result.posterior.model.threshold if model.threshold is None else model.threshold
        risk = _with_names(result, result.risk(threshold))
        time, lines = model.time and find_column(result.study.table, model.time), _describe(result, risk, threshold)
        _write(result, risk, threshold, time, folder)
        if time:
            rising = _with_names(result, result.rising(time))
            _write_trends(result, rising, time, folder)
            lines += periods.describe_time(result, rising, time)
    say("\n".join([*lines, "", f"Wrote {', '.join(outputs)} in {out}"]))
    return result.converged
