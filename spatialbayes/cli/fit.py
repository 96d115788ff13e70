"""``spatialbayes fit``: run the model, write its files, and say what it found."""

import keyword
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from spatialbayes.cli import inputs
from spatialbayes.cli.options import Counts, Files, Links, Model, Sampling
from spatialbayes.cli.outputs import save_figure, say
from spatialbayes.errors import InputError
from spatialbayes.io.columns import find_column
from spatialbayes.io.output import refuse_overwrite, staged_folder, write_table
from spatialbayes.study.fitting import fit
from spatialbayes.study.mapping import default_threshold, risk_name
from spatialbayes.study.region import has_column
from spatialbayes.study.result import Fit
from spatialbayes.study.risks import caveats

OUTPUTS = ("risk.csv", "risk.gpkg", "summary.csv", "risk.png", "exceedance.png", "fit.nc")

_SURE, _MOST_LISTED = 0.95, 8


def _formula(model: Model, cases: str | None, id: str, is_standardised: bool) -> str:
    if model.formula:
        if model.covariates or model.model or (cases and not is_standardised):
            raise InputError("--formula replaces --cases, --covariates and --model. Give one or the others.")
        if is_standardised and model.formula.split("~")[0].strip(" `") in (cases, "observed"):
            return f"observed ~{model.formula.partition('~')[2]}"
        return model.formula
    if not (cases := "observed" if is_standardised else cases):
        raise InputError("Name the column of counts with --cases, or give a --formula.")

    def quoted(name: str) -> str:
        return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"

    terms = [*map(quoted, inputs.names(model.covariates))]
    terms += [f"{model.model or 'bym2'}({quoted(id)})"] * (model.model != "none")
    return f"{quoted(cases)} ~ {' + '.join(terms) or 1}"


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
        result.convergence,
        *caveats(model),
    ]
    if len(effects := result.rate_ratios()):
        lines += ["", f"Covariates, as the {effects['measure'].iloc[0]} for one unit more (95% interval):"]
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


def run_fit(
    boundaries: Path, out: Path, files: Files, counts: Counts, links: Links, model: Model, sampling: Sampling
) -> bool:
    """Returns whether the run converged."""
    sources = inputs.input_paths(boundaries, files, counts, links)
    refuse_overwrite([out / name for name in OUTPUTS], sources)
    inputs.refuse_stray_options(counts)
    areas, table, id = inputs.read_inputs(boundaries, files)
    formula = _formula(model, counts.cases, id, bool(counts.strata))
    options = {name: getattr(model, name) for name in ("family", "trials", "standard_errors", "repeated", "priors")}
    options |= {"suppressed": inputs.hidden_ranges(model.suppressed), "fractional": counts.fractional}
    if counts.strata:
        table = inputs.standardised(table, counts, inputs.stratified(table, id, areas, files, counts))
        options |= {"expected": "expected"}
    else:
        options |= {"expected": counts.expected, "population": counts.population, "recode": inputs.recoding(files)}
    options |= {"graph": inputs.graph_for(areas, links), "trust_graph": links.trust_graph, "unmatched": files.unmatched}

    with staged_folder(out, inputs=sources) as folder:
        result = fit(formula, table, areas=areas, id=id, **options, **asdict(sampling))
        threshold = default_threshold(result.posterior.model) if model.threshold is None else model.threshold
        risk = _with_names(result, result.risk(threshold))
        summary = result.summary().rename_axis("parameter")
        write_table(risk, folder / "risk.csv")
        write_table(risk, folder / "risk.gpkg")
        write_table(summary.assign(note=risk["note"].iloc[0]) if "note" in risk else summary, folder / "summary.csv")
        save_figure(result.map("risk"), folder / "risk.png")
        save_figure(result.map("exceedance", threshold=threshold), folder / "exceedance.png")
        result.save(folder / "fit.nc")
    say(f"{_describe(result, risk, threshold)}\n\nWrote {', '.join(OUTPUTS)} in {out}")
    return result.converged
