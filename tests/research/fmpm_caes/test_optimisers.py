import numpy as np
import pytest

from voxveil.errors import InvalidInputError
from voxveil.research.fmpm_caes.optimisers import (
    OPTIMISERS,
    Budget,
    ElephantHerding,
    Generation,
    GreyWolves,
    minimise,
)

TARGET = np.random.default_rng(99).uniform(0.2, 0.8, 20)


def sphere(position):
    return float(np.sum((position - TARGET) ** 2))


@pytest.mark.parametrize("name", OPTIMISERS)
def test_a_search_spends_its_budget_inside_the_cube_and_keeps_the_best(name):
    seen, reports, budget = [], [], Budget(5, 12)

    def cost(position):
        seen.append(position.copy())
        return sphere(position)

    best = minimise(cost, 20, OPTIMISERS[name], budget, 1, progress=lambda *a: reports.append(a))
    assert len(seen) == budget.evaluations == 72
    assert 0 <= np.min(seen) <= np.max(seen) <= 1
    assert best.curve == [min(map(sphere, seen[: 12 * step])) for step in range(1, 7)]
    assert sphere(best.position) == best.curve[-1]
    assert reports[-1][1:] == (6, 6)
    assert minimise(sphere, 20, OPTIMISERS[name], budget, 1).curve == best.curve
    assert minimise(sphere, 20, OPTIMISERS[name], budget, 2).curve != best.curve


@pytest.mark.parametrize("name", ["eeho", "eeho-published", "mgwo"])
def test_it_beats_chance_on_a_bowl(name):
    def result(optimiser):
        return np.median(
            [minimise(sphere, 20, optimiser, Budget(100), s).curve[-1] for s in range(5)]
        )

    assert result(OPTIMISERS[name]) < result(OPTIMISERS["random"]) / 4


def test_elephants_move_by_the_published_rules():
    clan = np.array([[0.0], [0.2], [0.4], [0.6], [0.8], [1.0]])
    generation = Generation(clan, np.array([3, 0, 1, 2, 4, 9]), clan[:3], elapsed=0)
    moved = ElephantHerding(0.5, 0.1, gamma=0).move(generation, np.random.default_rng(0))
    # The matriarch is at 0.2 and the centre at 0.5.
    assert moved[:5, 0] == pytest.approx([0.15, 0.23, 0.31, 0.39, 0.47])
    assert moved[5, 0] != pytest.approx(0.55)


@pytest.mark.parametrize(("fading", "reach"), [(True, 0.025), (False, 0.1)])
def test_the_elephants_noise_fades_unless_it_is_as_published(fading, reach):
    clan = np.full((6, 500), 0.5)
    generation = Generation(clan, np.arange(6), clan[:3], elapsed=0.75)
    moved = ElephantHerding(fading=fading).move(generation, np.random.default_rng(0))
    assert np.abs(moved[1:5] - 0.5).max() == pytest.approx(reach, rel=0.02)


def test_wolves_end_at_the_mean_of_their_leaders():
    pack = np.random.default_rng(0).random((6, 4))
    moved = GreyWolves().move(Generation(pack, np.arange(6), pack[:3], 1), np.random.default_rng(0))
    assert moved == pytest.approx(np.tile(pack[:3].mean(axis=0), (6, 1)))


@pytest.mark.parametrize("budget", [(0, 30), (10**6, 30), (5, 0), (5, 31), (5, 6000)])
def test_an_impossible_budget_is_refused(budget):
    with pytest.raises(InvalidInputError):
        Budget(*budget)
