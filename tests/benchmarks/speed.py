"""Effective samples per CPU second, for us and the peers side by side: python -m tests.benchmarks.speed [CASE ...]

The measure is the smallest bulk ESS over all parameters and risks, by arviz-stats, from 4 chains of 1,000 draws. The
time is that of the whole call, with warm-up and without compilation. Each figure is the median over seeds.
"""

import argparse
import os
import time
import warnings

import numpy as np
from arviz_stats.base import array_stats

import spatialbayes as sb
from tests.benchmarks.cases import CASES, MAPS

# Stan takes hours on the larger maps, where it is also the slowest.
STAN_CASES = ("scotland", "glasgow", "nyc")


def our_sampler(case):
    graph = case.graph

    def sample(seed, draws=1000):
        start = time.process_time()
        fit = sb.fit(
            case.formula, case.table, graph=graph, draws=draws, seed=seed, threads=1, progress=False, **case.options
        )
        seconds, posterior = time.process_time() - start, fit.to_arviz()["posterior"]
        return np.concatenate([np.atleast_3d(values) for values in posterior.data_vars.values()], axis=2), seconds

    sample(0, draws=4)
    return sample


def speed(sample, seed):
    draws, seconds = sample(seed)
    return array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk").min() / seconds, seconds


def median_speed(sample, seeds, first=None):
    """Takes fewer seeds for a run of over a minute."""
    first = first or speed(sample, 1)
    return np.median([first[0], *(speed(sample, seed)[0] for seed in range(2, 1 + seeds * (first[1] < 60)))])


def best_nutpie(case, seeds, forms):
    """The form that is fastest on the first seed gets the others."""
    from tests.benchmarks.peers import forms_of, nutpie_sampler

    samplers = {form: nutpie_sampler(case, form) for form in forms_of(case) if form in forms}
    firsts = {form: speed(sample, 1) for form, sample in samplers.items()}
    form = max(firsts, key=firsts.get)
    return median_speed(samplers[form], seeds, firsts[form]), form


def row(name, seeds, forms):
    case, stan = CASES[name](), np.nan
    ours = median_speed(our_sampler(case), seeds)
    nutpie, form = best_nutpie(case, seeds, forms) if forms else (np.nan, "")
    if forms and name in STAN_CASES and "CMDSTAN" in os.environ:
        from tests.benchmarks.stan import stan_sampler

        stan = median_speed(stan_sampler(case), seeds)
    ratio = ours / np.fmax(nutpie, stan)
    figures = [f"{value:,.{0 if value >= 20 else 1}f}".replace("nan", "") for value in (ours, nutpie, stan, ratio)]
    print(
        f"| {name} | {len(case.table):,} | {figures[0]} | {figures[1]} | {form} | {figures[2]} | {figures[3]} |",
        flush=True,
    )
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--forms", nargs="*", default=["centred", "noncentred", "mixed"], help="none, to time only us")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Case | Rows | spatialbayes | nutpie | Its best form | Stan | Ratio to the best |")
    print("|---|--:|--:|--:|---|--:|--:|")
    ratios = {name: row(name, options.seeds, options.forms) for name in options.cases or CASES}
    if set(MAPS) <= set(ratios):
        print(f"\nGeometric mean over the five maps: {np.exp(np.mean(np.log([ratios[name] for name in MAPS]))):.0f}")


if __name__ == "__main__":
    main()
