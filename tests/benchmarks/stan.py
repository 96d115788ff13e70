"""Poisson BYM2 in Stan, with a sum-to-zero vector. Needs CmdStan, found through the CMDSTAN variable."""

import logging
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from cmdstanpy import CmdStanModel

from tests.benchmarks.peers import build_map


def stan_data(case):
    table, areas = case.table, build_map(case.table["id"], case.edges)
    components = sorted(areas.components, key=len, reverse=True)
    order = np.concatenate(components)
    design, place = table[list(case.covariates)].to_numpy(float)[order], order.argsort() + 1
    return {
        "areas": len(table),
        "edges": len(areas.first),
        "covariates": len(case.covariates),
        "components": len(components),
        "sizes": [len(component) for component in components],
        "first": place[areas.first],
        "second": place[areas.second],
        "root_scaling": np.sqrt(areas.scaling),
        "observed": table["observed"].to_numpy()[order],
        "log_expected": np.log(table["expected"].to_numpy()[order]),
        "standard": (design - design.mean(axis=0)) / design.std(axis=0, ddof=1),
        "crude": np.log(table["observed"].sum() / table["expected"].sum()),
    }


def stan_sampler(case):
    """As `nutpie_sampler`. The seconds are those of CmdStan's own processes."""
    logging.getLogger("cmdstanpy").disabled = True
    source, folder = Path(__file__).with_name("bym2.stan"), Path(tempfile.gettempdir(), "spatialbayes-stan")
    folder.mkdir(exist_ok=True)
    model, data = CmdStanModel(stan_file=shutil.copy2(source, folder), stanc_options={"O1": True}), stan_data(case)

    def sample(seed):
        start = os.times().children_user
        fit = model.sample(data, chains=4, parallel_chains=1, seed=seed, inits=0.5, show_progress=False)
        seconds = os.times().children_user - start
        wanted = [
            name.partition("[")[0] in ("level", "slopes", "sigma", "phi", "predictor") for name in fit.column_names
        ]
        return fit.draws()[..., wanted].transpose(1, 0, 2), seconds

    return sample
