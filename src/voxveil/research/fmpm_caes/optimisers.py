"""Population searches of the unit cube: elephant herding, grey wolves and chance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from voxveil._util.arrays import Floats
from voxveil._util.progress import Progress, no_progress
from voxveil.errors import InvalidInputError

CLAN_SIZE = 6
MAX_POPULATION = 300
MAX_GENERATIONS = 1000
_LEADERS = 3


@dataclass(frozen=True)
class Budget:
    """A search costs `population` evaluations to start, and as many for each generation."""

    generations: int = 20
    population: int = 30

    def __post_init__(self) -> None:
        if not 1 <= self.generations <= MAX_GENERATIONS:
            raise InvalidInputError(f"A search takes 1 to {MAX_GENERATIONS:,} generations.")
        if self.population not in range(CLAN_SIZE, MAX_POPULATION + 1, CLAN_SIZE):
            raise InvalidInputError(
                f"The population must be a multiple of {CLAN_SIZE}, the size of a clan, "
                f"up to {MAX_POPULATION}."
            )

    @property
    def evaluations(self) -> int:
        return (self.generations + 1) * self.population


@dataclass(frozen=True)
class Generation:
    """What an optimiser sees. `leaders` are the three best positions so far, best first."""

    positions: Floats
    costs: Floats
    leaders: Floats
    elapsed: float  # From 0 at the first move towards 1 at the last.


class Optimiser(Protocol):
    def move(self, generation: Generation, rng: np.random.Generator) -> Floats:
        """The next positions, which the search then clips to the cube."""


@dataclass(frozen=True)
class ElephantHerding:
    """EEHO. The paper holds γ constant, which `fading=False` restores."""

    alpha: float = 0.5
    beta: float = 0.02
    gamma: float = 0.1
    fading: bool = True

    def move(self, generation: Generation, rng: np.random.Generator) -> Floats:
        costs = generation.costs.reshape(-1, CLAN_SIZE)
        clans = generation.positions.reshape(*costs.shape, -1)
        each, ranks = np.arange(len(clans)), costs.argsort(axis=1, kind="stable")
        matriarchs = clans[each, ranks[:, 0]]
        gamma = self.gamma * (1 - generation.elapsed if self.fading else 1)
        moved = clans + self.beta * (clans.mean(axis=1, keepdims=True) - clans)
        moved_matriarchs = moved[each, ranks[:, 0]]
        moved += self.alpha * (matriarchs[:, None] - clans)
        moved += gamma * (2 * _uniform(rng, clans) - 1)
        moved[each, ranks[:, 0]] = moved_matriarchs
        moved[each, ranks[:, -1]] = _uniform(rng, matriarchs)
        return np.asarray(moved.reshape(generation.positions.shape))


class GreyWolves:
    """MGWO (Mittal, Singh and Sohi, 2016), whose reach shrinks with the square of time."""

    def move(self, generation: Generation, rng: np.random.Generator) -> Floats:
        wolves = generation.positions
        reach = 2 * (1 - generation.elapsed**2)
        total = np.zeros_like(wolves)
        for leader in generation.leaders:
            distance = np.abs(2 * _uniform(rng, wolves) * leader - wolves)
            total += leader - reach * (2 * _uniform(rng, wolves) - 1) * distance
        return total / len(generation.leaders)


class RandomSearch:
    """The control: it learns nothing from the costs."""

    def move(self, generation: Generation, rng: np.random.Generator) -> Floats:
        return _uniform(rng, generation.positions)


OPTIMISERS: dict[str, Optimiser] = {
    "eeho": ElephantHerding(),
    "eeho-published": ElephantHerding(fading=False),
    "mgwo": GreyWolves(),
    "random": RandomSearch(),
}


@dataclass(frozen=True)
class Minimum:
    """The best position found. `curve` is the best cost at the start and after each generation."""

    position: Floats
    curve: list[float]


def minimise(
    cost: Callable[[Floats], float],
    dimension: int,
    optimiser: Optimiser,
    budget: Budget,
    seed: int,
    *,
    progress: Progress = no_progress,
    task: str = "Searching",
) -> Minimum:
    """Search [0, 1]^dimension. With one seed, every optimiser starts from the same population."""
    rng = np.random.default_rng(seed)
    positions: Floats = rng.random((budget.population, dimension), np.float32)
    leaders, leader_costs = positions[:0], np.empty(0)
    curve = []
    for step in range(budget.generations + 1):
        costs = np.array([cost(position) for position in positions])
        candidates, candidate_costs = [*leaders, *positions], np.append(leader_costs, costs)
        best = candidate_costs.argsort(kind="stable")[:_LEADERS]
        leaders, leader_costs = np.stack([candidates[i] for i in best]), candidate_costs[best]
        curve.append(float(leader_costs[0]))
        progress(task, step + 1, budget.generations + 1)
        if step < budget.generations:
            generation = Generation(positions, costs, leaders, step / budget.generations)
            positions = optimiser.move(generation, rng).clip(0, 1)
    return Minimum(leaders[0], curve)


def _uniform(rng: np.random.Generator, like: Floats) -> Floats:
    return rng.random(like.shape, np.float32)
