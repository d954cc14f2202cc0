"""The trees that kernels search, against plain sums over all their items."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lumel.bake_core.light.picks import PICK, pick_lights
from lumel.bake_core.light.sites import SITE, find_sites, indexed_sites
from lumel.bake_core.light.sources import blank_lights
from lumel.bake_core.light.tree import light_trees
from lumel.bake_core.numeric.sampling import on_circle
from lumel.bake_core.scene import Shape
from numba import njit

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1)


@njit
def pick(tree, node, picks):
    pick_lights(tree, tree.nodes[node], picks)


@njit
def sites_near(sites, centre, radius, found):
    return found[: find_sites(sites, centre, radius, found)]


def lights_under(nodes, node):
    child = nodes["child"][node]
    return {~child} if child < 0 else lights_under(nodes, child) | lights_under(nodes, child + 1)


@quick
@given(seeds, st.sampled_from([1, 2, 16, 17, 40, 300]))
def test_each_light_under_a_node_is_picked_as_often_as_its_chance_says(seed, count):
    random = np.random.default_rng(seed)
    lights = blank_lights(count, Shape.FACING_DISK)
    lights["centre"] = random.uniform((-1, -1, 2), (1, 1, 3), (count, 3))
    lights["color"] = random.uniform(1, 3, (count, 1))
    [tree] = light_trees(lights)
    for node in (0, random.integers(min(len(tree.nodes), 12))):
        picks = np.zeros(50_000, PICK)
        picks["place"], picks["normal"], picks["chance"] = (np.arange(len(picks)) + 0.5) / len(picks), (0, 0, 1), 1
        pick(tree, node, picks)
        assert set(~picks["fork"]) == lights_under(tree.nodes, node)
        shares = np.bincount(~picks["fork"])[~picks["fork"]] / len(picks)
        assert shares == pytest.approx(picks["chance"], abs=1.5 / len(picks))


@quick
@given(seeds, st.sampled_from([0, 1, 16, 17, 256, 5000]))
def test_sites_that_reach_a_sphere_are_all_found(seed, count):
    random = np.random.default_rng(seed)
    table, centre = np.zeros(count, SITE), random.random(3)
    table["origin"], table["radius"] = random.random((count, 3)), random.uniform(0.01, 0.4, count)
    reaching = np.flatnonzero(np.linalg.norm(table["origin"] - centre, axis=1) < table["radius"] + 0.2)
    sites = indexed_sites(table)
    assert sorted(sites_near(sites, tuple(centre), 0.2, np.empty(count, np.int64))) == reaching.tolist()
    assert len(sites_near(sites, tuple(centre), 0.2, np.empty(3, np.int64))) == min(3, len(reaching))


def test_circle_is_as_exact_as_it_says():
    turns = np.linspace(0, 1, 10_001)
    x, y = on_circle(turns)
    assert np.abs(x + 1j * y - np.exp(2j * np.pi * turns)).max() < 1e-7
