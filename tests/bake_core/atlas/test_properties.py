"""What holds for every mesh and every set of shapes."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from lumel.bake_core.atlas.footprint import Footprints
from lumel.bake_core.atlas.pack import pack
from lumel.bake_core.atlas.surface import surface_of
from lumel.bake_core.level import Level
from lumel.bake_core.numeric.arrays import starts_of
from lumel.bake_core.numeric.pool import SerialPool
from lumel.bake_core.settings import Settings
from support.arrays import EMBREE, scene_of
from support.measure import times_covered

quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1)


def winding_sheet(random, turns, roughness):
    """A bumpy strip that winds around an axis, with some triangles missing."""
    rows, columns = random.integers(2, 6), random.integers(3, 40)
    radius, angle = np.meshgrid(np.linspace(1, 2, rows), np.linspace(0, 2 * np.pi * turns, columns), indexing="ij")
    positions = np.stack([radius * np.cos(angle), radius * np.sin(angle), random.uniform(0, 0.2) * angle], 2)
    first = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1, 1)
    triangles = (first + np.array([(0, columns, columns + 1), (0, columns + 1, 1)])).reshape(-1, 3)
    kept = np.append(True, random.random(len(triangles) - 1) > 0.1)
    return positions.reshape(-1, 3) + random.normal(0, roughness, (rows * columns, 3)), triangles[kept]


@quick
@given(seeds, st.floats(0.1, 3), st.sampled_from([0, 0.02, 0.3]), st.integers(1, 3), st.booleans())
def test_charts_never_overlap_or_share_texels(seed, turns, roughness, padding, block_align):
    random = np.random.default_rng(seed)
    scene = scene_of(
        *winding_sheet(random, turns, roughness), [np.eye(4), np.vstack([random.normal(size=(3, 4)), [0, 0, 0, 1]])]
    )
    side = 256
    level = Level(SerialPool(1), scene, Settings(size=side, padding=padding, block_align=block_align), EMBREE)
    level.lay_out(surface_of(scene))
    charts = level.atlas.layout.charts
    assert padding - 0.51 < charts.uvs.min() and charts.uvs.max() < side - padding + 0.51
    assert times_covered(charts.uvs) == 1

    # No texel that filtering reads for one chart is read for another.
    weights = random.dirichlet((0.2, 0.2, 0.2), (len(charts.uvs), 60))
    places, cell = weights @ charts.uvs, 4 if block_align else 1
    owner = np.full((side, side), -1)
    for offset in (padding - 0.51) * np.array([(-1, -1), (1, -1), (-1, 1), (1, 1), (-1, -1)]):
        x, y = np.moveaxis((places + offset).astype(int) // cell, 2, 0)
        assert ((owner[y, x] == -1) | (owner[y, x] == charts.label[:, None])).all()
        owner[y, x] = charts.label[:, None]
    coverage = level.cover(0)
    texels = np.concatenate([coverage.texels(tile) for tile in coverage.tiles])
    assert np.bincount(texels["chart"]).min() >= 1 and not coverage.contested.any()
    assert len(set(zip(texels["x"], texels["y"], strict=True))) == len(texels) == (coverage.quarters.max(2) >= 0).sum()


@quick
@given(seeds, st.integers(1, 200), st.integers(8, 150), st.sampled_from([0.6, 1.0]))
def test_packed_footprints_stay_apart_and_inside(seed, count, side, solidity):
    random = np.random.default_rng(seed)
    masks = [random.random(random.integers(1, side // 3 + 2, 2)) < solidity for _ in range(count)]
    for mask in masks:
        mask[0, 0] = mask[-1, -1] = True
    sizes = np.array([mask.shape[::-1] for mask in masks])
    placement = pack(
        Footprints(
            sizes,
            starts_of(sizes.prod(1)),
            np.concatenate([mask.ravel() for mask in masks]).astype("u1"),
            np.array([mask.sum() for mask in masks]),
        ),
        side,
        4,
    )
    page = np.zeros((side, side), int)
    for mask, (x, y), turn in zip(masks, placement.corners, placement.turns, strict=True):
        if x >= 0:
            turned = np.rot90(mask, -turn)
            page[y : y + turned.shape[0], x : x + turned.shape[1]] += turned
    assert page.max() == 1
    assert (placement.spare >= 0) == (page.sum() == sum(mask.sum() for mask in masks))
    if sizes.prod(1).sum() < 0.3 * side**2:
        assert placement.spare >= 0
