"""The rule for calling a fit converged."""

import numpy as np

from spatialbayes.arrays import Floats
from spatialbayes.errors import listing
from spatialbayes.io.rows import RowNames
from spatialbayes.mcmc.diagnostics import diagnose
from spatialbayes.model.priors import Fixed
from spatialbayes.study.posterior import Posterior

RHAT, LOOSE_RHAT, STRAY_SHARE, LEAST_ESS = 1.01, 1.05, 0.01, 400


def _parameter_faults(posterior: Posterior) -> list[str]:
    faults, model = [], posterior.model
    for parameter, (_, bulk, tail, rhat) in zip(model.parameters, diagnose(posterior.parameters), strict=True):
        is_fine = rhat < RHAT and min(bulk, tail) >= LEAST_ESS
        if not (is_fine or isinstance(model.priors[parameter.name], Fixed)):
            faults.append(f"{parameter.name} (R-hat {rhat:.3f}, ESS {min(bulk, tail):,.0f})")
    return faults


def _risk_faults(diagnostics: Floats, names: RowNames) -> list[str]:
    """Among very many risks some exceed 1.01 by chance, so a few may, up to a looser limit."""
    ess, rhat = diagnostics[:, 1:3].min(axis=1), diagnostics[:, 3]
    is_known = ~np.isnan(rhat)
    limit = RHAT if (rhat >= RHAT).sum() > STRAY_SHARE * is_known.sum() else LOOSE_RHAT
    is_short = is_known & ((rhat >= limit) | (ess < LEAST_ESS))
    if not is_short.any():
        return []
    worst = f"R-hat up to {rhat[is_short].max():.3f}, ESS down to {ess[is_short].min():,.0f}"
    return [f"the risks of rows {listing(names[is_short], 5)} ({worst})"]


def unconverged(posterior: Posterior, names: RowNames, threads: int | None, *, thorough: bool = True) -> list[str]:
    """What breaks the rule. Unless ``thorough``, the risks are examined only once the parameters pass."""
    faults = _parameter_faults(posterior)
    if faults and not thorough:
        return faults
    count = len(posterior.model.outcome.lower)
    diagnostics = posterior.by_blocks(count, lambda rows: diagnose(posterior.risk(rows)), threads)
    return faults + _risk_faults(diagnostics, names)
