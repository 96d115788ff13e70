"""From what the user passed to a checked model: every join is by id, and every fault is found before sampling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from spatialbayes.errors import InputError, listing, notify, require_choice
from spatialbayes.formula.design import Design, design_matrix
from spatialbayes.formula.parse import Call, Parts, columns_of
from spatialbayes.io.columns import find_column
from spatialbayes.io.ids import as_ids
from spatialbayes.io.joins import align_table
from spatialbayes.io.rows import RowNames
from spatialbayes.model.families import IDENTITY, LOG, Family
from spatialbayes.model.outcome import Outcome
from spatialbayes.model.parameters import Choice, choose_priors
from spatialbayes.model.specification import Specification
from spatialbayes.model.terms import Term, is_spatial
from spatialbayes.study.measures import Column, Measures, check_outcome, finish_outcome, read_outcome
from spatialbayes.study.region import Region, has_geometry

MOST_ROWS = 5_000_000

_NAMESAKES_RULE = {"geobugs": "geobugs", "inla": "inla", "stan": "inla"}


@dataclass(frozen=True)
class Study:
    """The user's side of a fit. The model's rows are those of ``table``, and then the ``absent`` areas."""

    formula: str
    table: pd.DataFrame
    absent: pd.Index
    keys: list[str]  # the columns that say which row is which
    region: Region
    notes: list[str]
    exposure: Column  # as it was given, for predicting new rows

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
        return index.append(
            pd.RangeIndex(len(self.absent)) + index.max() + 1 if index.dtype.kind in "iu" else self.absent
        )


@dataclass(frozen=True)
class Joining:
    """The options of `fit` for matching rows to areas."""

    recode: Mapping[Any, Any] | None = None
    unmatched: str = "raise"
    repeated: str = "raise"


def as_table(data: Any) -> pd.DataFrame:
    """The user's frame, with any named index also as columns."""
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"data must be a pandas DataFrame, not a {type(data).__name__}. Read a file with read_table.")
    if not 0 < len(data) <= MOST_ROWS:
        raise InputError(f"The table must have from 1 to {MOST_ROWS:,} rows, not {len(data):,}.")
    if data.index.names == [None]:
        return data
    levels = {name: data.index.get_level_values(name) for name in data.index.names if name and name not in data}
    table = data.assign(**{str(name): values for name, values in levels.items()})
    table.attrs.setdefault("id", data.index.name)
    return table.reset_index(drop=True) if data.index.nlevels > 1 else table.rename_axis(None)


def without_geometry(data: pd.DataFrame) -> pd.DataFrame:
    """A plain frame that can be changed without touching the caller's."""
    return pd.DataFrame(data.select_dtypes(exclude="geometry") if has_geometry(data) else data)


def _join(
    table: pd.DataFrame, outcome: Outcome, region: Region, used: list[str], joining: Joining, family: Family
) -> tuple[pd.DataFrame, Outcome, list[str]]:
    """Match rows to areas, carrying the outcome through any merging or dropping as columns of its own."""
    require_choice("repeated", joining.repeated, ["raise", "keep"])
    if region.id is None or region.ids is None:
        if joining.recode is not None:
            raise InputError("recode= needs a map to recode to. Pass areas= or graph=.")
        return table, outcome, []
    fields = {"the counts": "lower", "their upper limits": "upper", "the exposures": "exposure"}
    carried = {"the standard errors": "errors", "the offsets": "shift"}
    sums = [name for name in fields if name != "their upper limits" or outcome.is_hidden.any()]
    extra = {name: getattr(outcome, field) for name, field in (fields | carried).items()}
    extra |= {"the known counts": outcome.observed, "the row": np.arange(len(table))}
    wide = pd.concat([table, pd.DataFrame(extra, index=table.index)], axis=1)
    keep = used + ["the row"] * (joining.repeated == "keep") + ["the offsets"] * bool(outcome.shift.any())
    wide, notes = align_table(
        wide,
        region.id,
        region.ids,
        cases=None if family.link is IDENTITY else "the known counts",
        sums=sums,
        keep=keep,
        weight="the exposures",
        recode=joining.recode,
        unmatched=joining.unmatched,
    )
    if family.link is IDENTITY and wide["the row"].hasnans:
        raise InputError("recode= would add up Gaussian responses. Combine those areas' rows in the table yourself.")
    joined = {field: wide[name].to_numpy(dtype=float) for name, field in (fields | carried).items()}
    joined["upper"] = joined["upper" if outcome.is_hidden.any() else "lower"]
    return wide.iloc[:, : table.shape[1]], replace(outcome, **joined), notes  # type: ignore[arg-type]


def _refuse_omitted_rows(data: pd.DataFrame, table: pd.DataFrame, region: Region) -> None:
    """Areas left out of an export because their counts are small are not missing at random."""
    for flag, rows, setting in [("omits_suppressed", "suppressed", "Suppressed"), ("omits_zeros", "zero", "Zero")]:
        is_whole = region.ids is not None and len(table) == len(region.ids) == table[region.id].nunique()
        if data.attrs.get(flag) and not is_whole:
            raise InputError(
                f"This export's footer says that rows with {rows} counts were left out. Fitting the rest would "
                f"overstate the risk in small areas. Export it again with 'Show {setting} Values' ticked."
            )


def _padded(values: np.ndarray, count: int, fill: float) -> np.ndarray:
    return np.concatenate([values, np.full((count, *values.shape[1:]), fill, values.dtype)])


def _term(call: Call, study: Study) -> Term:
    column = find_column(study.table, call.column)
    if column == study.region.id and study.region.ids is not None:
        return Term(call, study.region.ids, study.region.ids.get_indexer(study.row_ids).astype(np.int64))
    index, levels = pd.factorize(as_ids(study.table[column], what=f"column {column!r}"), sort=True)
    return Term(call, levels, _padded(index.astype(np.int64), len(study.absent), -1))


def _model_notes(study: Study, model: Specification, choices: Sequence[Choice]) -> list[str]:
    notes = []
    if len(study.absent):
        is_predicted = model.design.names in ([], ["Intercept"]) and all(term.index[-1] >= 0 for term in model.terms)
        fate = "are predicted by the model" if is_predicted else "cannot be estimated without their covariates"
        notes.append(f"{len(study.absent):,} areas have no row, and their risks {fate}: {listing(study.absent)}.")
    if (blank := np.isnan(model.outcome.lower[: len(study.table)])).any():
        rows = listing(RowNames.of(study.table, study.region.id)[blank])
        notes.append(
            f"The response is blank in {blank.sum():,} rows, which are predicted as missing at random: {rows}."
        )
    for preset in (choice for choice in choices if isinstance(choice, str)):
        terms = [term for term in model.terms if term.kind.is_intrinsic and "components" not in term.call.options]
        if terms and model.lattice and len(model.lattice.sizes) > 1:
            rule = _NAMESAKES_RULE.get(preset)
            advice = (
                f'To match it, write {terms[0].name[:-1]}, components="{rule}").'
                if rule
                else "No rule here matches it."
            )
            notes.append(
                f"The map is in {len(model.lattice.sizes)} pieces, which the namesake of the {preset!r} preset treats "
                f"in its own way; a preset sets priors only. {advice}"
            )
    return notes


def assemble(
    parts: Parts,
    data: pd.DataFrame,
    region: Region,
    family: Family,
    measures: Measures,
    joining: Joining,
    choices: Sequence[Choice],
) -> tuple[Study, Specification]:
    table = without_geometry(data)
    outcome = read_outcome(table, RowNames.of(table, region.id), parts, family, measures)
    if family.link is LOG and outcome.basis == "none" and any(map(is_spatial, parts.calls)):
        raise InputError(
            "A map of counts needs expected= or population=, or it would only show where people live. "
            "If every area really has the same exposure, pass population=1."
        )
    if joining.recode is not None:  # adding rows together could hide a fault in one of them
        check_outcome(outcome, RowNames.of(table, region.id), family, measures)

    grouping = [find_column(table, call.column) for call in parts.calls]
    covariates = [find_column(table, name) for name in columns_of(parts.covariates)]
    table, outcome, notes = _join(table, outcome, region, grouping + covariates, joining, family)
    _refuse_omitted_rows(data, table, region)
    names = RowNames.of(table, region.id)
    check_outcome(outcome, names, family, measures)
    outcome, design = finish_outcome(outcome, family, measures), design_matrix(parts, table, names)

    absent = pd.Index([], dtype="str") if region.ids is None else region.ids[~region.ids.isin(table[region.id])]
    keys = [column for column in [region.id, *grouping] if column]
    if keys and not table[keys[0]].is_unique:
        keys += [column for column in covariates if table[column].dtype.kind != "f"]
    study = Study(
        parts.text, table, absent, list(dict.fromkeys(keys)), region, [], getattr(measures, outcome.basis, None)
    )

    fills = {
        "lower": np.nan,
        "upper": np.nan,
        "exposure": np.nan,
        "errors": np.nan,
        "shift": np.nan if outcome.shift.any() else 0,
    }
    padding: dict[str, Any] = {name: _padded(getattr(outcome, name), len(absent), fill) for name, fill in fills.items()}
    design = Design(design.names, _padded(design.matrix, len(absent), 1 if design.names == ["Intercept"] else np.nan))
    terms = [_term(call, study) for call in parts.calls]
    model = Specification(family, replace(outcome, **padding), design, terms, region.neighbours)
    if not (design.names or terms):
        raise InputError("The formula has no intercept, covariate or term, so there is nothing to fit.")
    model = replace(model, priors=choose_priors(model.parameters, choices))

    fresh = _model_notes(study, model, choices)
    for note in fresh:
        notify(note)
    return replace(
        study, notes=list(dict.fromkeys([*data.attrs.get("notes", []), *region.notes, *notes, *fresh]))
    ), model
