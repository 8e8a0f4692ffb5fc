import numpy as np
import pytest
from numpy.testing import assert_allclose

from lexatom.graphs.neighbours import nearest_neighbours
from lexatom.models.dldl.metric import neighbour_rows, reliability
from lexatom.models.dldl.space import learn_space


def space_of(X):
    return learn_space(X.astype(np.float32), np.full(len(X), -1), image_shape=None)


def purity(rows, truth):
    return np.mean(truth[nearest_neighbours(rows, 8)[0]] == truth[:, None])


def test_noise_has_no_reliability_and_clusters_have_it_all(rng):
    noise = rng.normal(size=(600, 64))
    clusters = rng.normal(size=(30, 64))[np.arange(600) % 30] + 0.05 * noise
    assert abs(reliability(noise)) < 0.05
    assert reliability(clusters - clusters.mean(axis=0)) == pytest.approx(1, abs=0.02)


def test_neighbours_improve_where_many_weak_directions_are_noise(rng):
    truth = np.arange(900) % 4
    space = space_of(0.15 * rng.normal(size=(4, 400))[truth] + rng.normal(size=(900, 400)))
    assert purity(neighbour_rows(space, 4), truth) > purity(space.rows, truth) + 0.2


def test_reliable_neighbours_are_left_as_they_are(rng):
    X = rng.normal(size=(40, 100))[np.arange(800) % 40] + 0.3 * rng.normal(size=(800, 100))
    space = space_of(X)
    assert_allclose(neighbour_rows(space, 4), space.rows, atol=1e-5)


def test_columns_that_repeat_one_measurement_do_not_drown_the_others(rng):
    truth, sizes = np.arange(400) % 2, rng.normal(size=(400, 3))
    repeats = np.repeat(sizes, 12, axis=1) + 0.1 * rng.normal(size=(400, 36))
    space = space_of(np.column_stack([repeats, truth + 0.2 * rng.normal(size=400)]))
    assert space.kind == "table"
    assert purity(neighbour_rows(space, 2), truth) > purity(space.rows, truth) + 0.03


def test_a_table_of_unrelated_columns_is_left_as_it_is(rng):
    space = space_of(rng.normal(size=(300, 10)))
    assert_allclose(neighbour_rows(space, 2), space.rows, atol=1e-5)


@pytest.mark.parametrize("shape", [(2, 1), (3, 100), (2, 100), (50, 2), (9, 64)])
def test_the_smallest_pools_give_unit_rows(rng, shape):
    rows = neighbour_rows(space_of(rng.normal(size=shape)), 2)
    assert_allclose(np.linalg.norm(rows, axis=1), 1, rtol=1e-5)
