"""A set of chains that share one model and one tuning."""

from dataclasses import dataclass

import numpy as np

from spatialbayes.arrays import Floats, floats, positions
from spatialbayes.latent.problem import Model
from spatialbayes.latent.surrogate import Surrogate
from spatialbayes.latent.transition import Record, Tuning, advance
from spatialbayes.mcmc.runner import Threads
from spatialbayes.sparse.matrix import Rows

NOTHING = Rows(positions([0]), positions([]), floats([]))


@dataclass
class Chain:
    generator: np.random.Generator
    position: Floats
    white: Floats


def iteration_cost(model: Model) -> float:
    """Roughly the multiplications in one iteration. Budgets use this, not a clock, so that a seed repeats."""
    lengths = np.diff(model.layout.pattern.starts).astype(float)
    return float(0.5 * lengths @ lengths + 10 * lengths.sum() + 50 * len(model.likelihood.lower) + 1000)


def new_record(model: Model, coefficient_map: Rows, field_map: Rows, chains: int, draws: int) -> Record:
    """Room for several chains' draws, each array shaped (chain, draw, quantity)."""
    return Record(
        coefficient_map,
        field_map,
        np.empty((chains, draws, len(model.hyperpriors.kinds))),
        np.empty((chains, draws, len(coefficient_map.starts) - 1)),
        np.empty((chains, draws, len(field_map.starts) - 1), dtype=np.float32),
    )


@dataclass
class Chains:
    model: Model
    surrogate: Surrogate
    tuning: Tuning
    members: list[Chain]
    threads: Threads

    def run(self, record: Record, thinning: int = 1) -> tuple[Floats, Floats]:
        """Fill a `new_record`. Returns the positions visited, and the tally of moves."""
        visited = np.empty((*record.fields.shape[:2], len(self.members[0].position)))

        def run_one(index: int) -> Floats:
            chain = self.members[index]
            own = Record(*record[:2], *(array[index] for array in record[2:]))
            state = chain.generator, chain.position, chain.white
            return advance(self.model, self.surrogate, self.tuning, *state, thinning, own, visited[index])

        return visited, np.sum(self.threads.map(run_one, range(len(self.members))), axis=0)
