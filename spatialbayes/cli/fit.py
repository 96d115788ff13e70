"""``spatialbayes fit``: run the model, write its files, and say what it found."""

import keyword
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from spatialbayes.cli import inputs, strata
from spatialbayes.cli.options import Counts, Files, Links, Model, Sampling
from spatialbayes.cli.outputs import save_figure, say
from spatialbayes.cli.wording import for_command_line, recorded_notices
from spatialbayes.errors import InputError
from spatialbayes.formula.parse import columns_of, parse
from spatialbayes.io.columns import find_column, name_key
from spatialbayes.io.output import refuse_overwrite, staged_folder, write_table
from spatialbayes.model.terms import KINDS
from spatialbayes.study.fitting import fit
from spatialbayes.study.mapping import risk_name
from spatialbayes.study.region import has_column
from spatialbayes.study.result import Fit
from spatialbayes.study.risks import NOT_CONVERGED, caveats, require_threshold

OUTPUTS = ("risk.csv", "risk.gpkg", "summary.csv", "risk.png", "exceedance.png", "fit.nc")

_SURE, _MOST_LISTED = 0.95, 8


def _quoted(name: str) -> str:
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


def _formula(model: Model, counts: Counts, id: str) -> tuple[str, Counts]:
    """The formula to fit, and the options with the column of cases filled in if standardising needs it."""
    if not model.formula:
        if not (response := "observed" if counts.strata else counts.cases):
            raise InputError("Name the column of counts with --cases, or give a --formula.")
        terms = [*map(_quoted, inputs.names(model.covariates))]
        terms += [f"{model.model or 'bym2'}({_quoted(id)})"] * (model.model != "none")
        return f"{_quoted(response)} ~ {' + '.join(terms) or 1}", counts
    if model.covariates or model.model or (counts.cases and not counts.strata):
        raise InputError("--formula replaces --cases, --covariates and --model. Give one or the others.")
    if not counts.strata:
        return model.formula, counts
    response = str(parse(model.formula, KINDS).response).strip("`")
    if counts.cases and name_key(response) not in (name_key(counts.cases), "observed"):
        raise InputError(f"--cases names {counts.cases!r}, but the formula's response is {response!r}. Use one.")
    cases = counts.cases if counts.case_rows else counts.cases or response
    return f"observed ~{model.formula.partition('~')[2]}", replace(counts, cases=cases)


def _refuse_lost_columns(formula: str, source: pd.DataFrame, by_area: pd.DataFrame) -> None:
    parts = parse(formula, KINDS)
    for name in [*columns_of(parts.covariates), *(call.column for call in parts.calls)]:
        if has_column(source, name) and not has_column(by_area, name):
            raise InputError(
                f"--strata adds up each area's rows, so {name!r} must have one value in each area, including any that "
                "--recode merges. Give it one, or leave it out of the model. With --case-rows, put it in --populations."
            )


def _arguments(boundaries: Path, files: Files, counts: Counts, links: Links, model: Model) -> dict[str, Any]:
    """Read the files, and give what `fit` takes."""
    strata.refuse_stray_options(counts)
    options = {name: getattr(model, name) for name in ("family", "trials", "standard_errors", "repeated", "priors")}
    options |= {"suppressed": inputs.hidden_ranges(model.suppressed), "fractional": counts.fractional}
    with recorded_notices() as notices:
        areas, table, id = inputs.read_inputs(boundaries, files)
        formula, counts = _formula(model, counts, id)
        if counts.strata:
            source, table = table, strata.standardised(counts, strata.stratified(table, id, areas, files, counts))
            _refuse_lost_columns(formula, source, table)
            options |= {"expected": "expected"}
        else:
            # Any other number, such as 2019, is a mistaken column name and not everybody's population.
            options |= {"expected": counts.expected, "population": 1 if counts.population == "1" else counts.population}
            options |= {"recode": inputs.recoding(files, areas.index)}
        options |= inputs.graph_options(areas, links)
    table.attrs["notes"] = notices  # so that the saved fit records all that was done to its input
    return options | {"formula": formula, "data": table, "areas": areas, "id": id, "unmatched": files.unmatched}


def _with_names(result: Fit, risk: pd.DataFrame) -> pd.DataFrame:
    """Put the areas' names beside their ids, if the map has a column called name."""
    areas, id = result.study.region.areas, result.study.region.id
    if areas is not None and has_column(areas, "name") and not has_column(risk, "name"):
        risk.insert(1, "name", areas[find_column(areas, "name")].loc[risk[id]].array)
    return risk


def _describe(result: Fit, risk: pd.DataFrame, threshold: float) -> str:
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
    raised = risk[risk["exceedance"] >= _SURE].sort_values(["exceedance", "lower"], ascending=False)
    rule = f"a {risk_name(model)} above {threshold:.3g} with probability at least {_SURE}"
    lines += ["", f"{len(raised):,} of {len(risk):,} {'areas' if risk[keys[0]].is_unique else 'rows'} have {rule}."]
    lines += ["The most surely raised (mean and 95% interval):"] * bool(len(raised))
    for _, row in raised.head(_MOST_LISTED).iterrows():
        label = " ".join(str(value) for value in row[keys].dropna())
        sureness = "over 0.99" if row["exceedance"] > 0.99 else f"{row['exceedance']:.2f}"
        lines.append(
            f"  {label}: {row['mean']:#.3g} ({row['lower']:#.3g} to {row['upper']:#.3g}), probability {sureness}"
        )
    return "\n".join(lines)


def _write(result: Fit, risk: pd.DataFrame, threshold: float, folder: Path) -> None:
    summary = result.summary().rename_axis("parameter")
    # A table is passed on without the words that the command printed.
    if note := " ".join(caveats(result.posterior.model) + [NOT_CONVERGED] * (not result.converged)):
        risk, summary = risk.assign(note=note), summary.assign(note=note)
    write_table(risk, folder / "risk.csv")
    write_table(risk, folder / "risk.gpkg")
    write_table(summary, folder / "summary.csv")
    save_figure(lambda: result.map("risk"), folder / "risk.png")
    save_figure(lambda: result.map("exceedance", threshold=threshold), folder / "exceedance.png")
    result.save(folder / "fit.nc")


def run_fit(
    boundaries: Path, out: Path, files: Files, counts: Counts, links: Links, model: Model, sampling: Sampling
) -> bool:
    """Returns whether the run converged."""
    sources = inputs.input_paths(boundaries, files, counts, links)
    refuse_overwrite([out / name for name in OUTPUTS], sources)
    if model.threshold is not None:
        require_threshold(model.threshold)
    with staged_folder(out, inputs=sources) as folder:
        result = fit(**_arguments(boundaries, files, counts, links, model), **asdict(sampling))
        threshold = result.posterior.model.threshold if model.threshold is None else model.threshold
        risk = _with_names(result, result.risk(threshold))
        _write(result, risk, threshold, folder)
    say(f"{_describe(result, risk, threshold)}\n\nWrote {', '.join(OUTPUTS)} in {out}")
    return result.converged
