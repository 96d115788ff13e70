"""Simulation-based calibration of every case, as Markdown: python -m tests.calibration.run

Coverage is of the central 50% and 90% intervals, over all quantities. p is the least p-value of the case's tests, times
their number: a correct sampler gives one under 0.05 in up to one case of twenty.
"""

import argparse
import sys
import traceback

from scipy import stats

from tests.calibration.cases import CASES
from tests.calibration.ranks import normal_scores, worst

FALSE_ALARM = 0.001  # for the whole table


def _results(case, replicates, seed, least_p):
    try:
        scores = normal_scores(case, replicates, seed)
    except Exception as error:  # a failure of this case, which should not cost the rest of the table
        traceback.print_exc()
        return ["", "", f"raised {type(error).__name__}", ""], False
    coverage = [f"{(scores.abs() < stats.norm.ppf(0.5 + level / 2)).mean(axis=None):.1%}" for level in (0.5, 0.9)]
    p_value, test = worst(scores)
    return [*coverage, test, f"{p_value:.2g}"], p_value > least_p


def main(arguments=None, cases=CASES):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=250, help="data sets for each case")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="text that the family or the terms must contain")
    options, failures = parser.parse_args(arguments), 0
    chosen = {index: case for index, case in enumerate(cases) if options.only in f"{case.family} {case.formula}"}
    if not chosen:
        parser.error(f"no case contains {options.only!r}")
    print("| Family | Terms | Map | Data sets | 50% | 90% | Worst test | p | Calibrated |\n" + "|---" * 9 + "|")
    for index, case in chosen.items():
        results, passed = _results(case, options.replicates, [options.seed, index], FALSE_ALARM / len(chosen))
        cells = [case.family, f"`{case.formula}`", case.map, str(options.replicates), *results]
        print("|", " | ".join([*cells, "yes" if passed else "NO"]), "|", flush=True)
        failures += not passed
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
