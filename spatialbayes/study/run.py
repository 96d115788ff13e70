"""Sampling a model, and the record of how that went."""

from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from spatialbayes.errors import InputError, listing
from spatialbayes.io.rows import RowNames
from spatialbayes.latent.sampling import FEWEST_TO_CONVERGE, MOST_ITERATIONS, Draws, Plan, sample
from spatialbayes.mcmc.diagnostics import LEAST_DRAWS
from spatialbayes.mcmc.progress import progress_bar
from spatialbayes.mcmc.runner import Threads
from spatialbayes.model.lowering import lower_model
from spatialbayes.model.specification import Specification
from spatialbayes.study.convergence import LEAST_ESS, RHAT, unconverged
from spatialbayes.study.moments import Moments
from spatialbayes.study.posterior import Posterior

MOST_CHAINS, MOST_MEMORY = 256, 1000


@dataclass(frozen=True)
class Effort:
    """The options of `fit` that govern sampling."""

    chains: int = 4
    draws: int | None = None
    threads: int | None = None
    seed: int | None = None
    progress: bool | None = False
    memory: float = 1.0  # GB

    def __post_init__(self) -> None:
        for name, least in {"chains": 1, "draws": LEAST_DRAWS, "threads": 1, "seed": 0}.items():
            value = getattr(self, name)
            if not (isinstance(value, Integral) and int(value) >= least) and (value is not None or name == "chains"):
                raise InputError(f"{name}= must be a whole number from {least} up, not {value!r}.")
        if not (isinstance(self.memory, Real) and 0 < self.memory <= MOST_MEMORY):
            raise InputError(f"memory= is in GB, above 0 and at most {MOST_MEMORY:,}, not {self.memory!r}.")
        if self.chains > MOST_CHAINS:
            raise InputError(f"There can be at most {MOST_CHAINS} chains, not {self.chains:,}. Ask for more draws.")


@dataclass(frozen=True)
class Run:
    seed: int
    thinning: int
    interrupted: bool
    unconverged: list[str]  # what breaks the convergence rule

    def verdict(self, chains: int, draws: int) -> str:
        length = f"{chains} chain{'s' * (chains > 1)} of {draws:,} draws"
        length += f" (1 in {self.thinning} kept)" * (self.thinning > 1)
        length += ", cut short by an interrupt" * self.interrupted
        if not self.unconverged:
            return f"Converged with {length}."
        step = "Run it again to the end" if self.interrupted else "Leave out draws=, to run until converged"
        if draws * self.thinning >= MOST_ITERATIONS:
            step = "Simplify the model, tighten its priors, or set a larger draws="
        if self.thinning > 1 and chains * draws < FEWEST_TO_CONVERGE and not self.interrupted:
            step = "Raise memory=, since too few draws could be stored to tell"
        return (
            f"Not converged with {length}, so do not rely on these results. R-hat should be under {RHAT} and ESS at "
            f"least {LEAST_ESS}, which fails for {listing(self.unconverged, 8)}. {step}."
        )


def draw(model: Specification, names: RowNames, effort: Effort) -> tuple[Posterior, Run]:
    lowered = lower_model(model)
    seed = int(np.random.default_rng().integers(2**31) if effort.seed is None else effort.seed)
    passed: list[Draws] = []
    moments = Moments(effort.threads)

    def posterior_of(draws: Draws) -> Posterior:
        return Posterior(model, lowered.parameters(draws), draws.fields)

    def is_converged(draws: Draws) -> bool:
        if not unconverged(posterior_of(draws), names, effort.threads, thorough=False):
            passed.append(draws)
        return bool(passed)

    def observe(draws: Draws) -> None:
        moments.add(posterior_of(draws))

    with progress_bar(effort.progress) as report:
        plan = Plan(
            int(effort.chains), effort.draws and int(effort.draws), effort.memory * 1e9, is_converged, observe, report
        )
        with Threads(effort.threads) as threads:
            store = sample(lowered.problem, lowered.maps, plan, np.random.SeedSequence(seed), threads)
        posterior = replace(posterior_of(store.draws), moments=moments.table)
        try:
            report("Checking convergence", 0, None)
            faults = [] if passed else unconverged(posterior, names, effort.threads)
        except KeyboardInterrupt:
            return posterior, Run(seed, store.thinning, True, ["all that was left unchecked"])
    return posterior, Run(seed, store.thinning, store.interrupted, faults)
