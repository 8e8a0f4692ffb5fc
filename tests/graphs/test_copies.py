import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import load_breast_cancer, make_blobs, make_moons

from lexatom.graphs import neighbours
from lexatom.graphs.copies import find_copies, first_equal


@given(st.integers(0, 999), st.integers(2, 40), st.sampled_from([0, 0.01, 0.1]))
def test_planted_copies_are_found_and_nothing_else(seed, most, noise):
    rng = np.random.default_rng(seed)
    sources = rng.permutation(np.repeat(np.arange(60), rng.integers(1, most + 1, 60)))
    X = rng.normal(size=(60, 100))[sources] + noise * rng.normal(size=(len(sources), 100))
    found = find_copies(X * 10.0 ** rng.integers(-6, 7))
    assert_array_equal(found.originals, first_equal(sources))
    assert_array_equal(found.sequences, found.originals)


def test_copies_are_found_in_mixed_units_with_gaps(rng):
    X = np.repeat(load_breast_cancer().data[:100], 5, axis=0)
    X += 0.01 * X.std(axis=0) * rng.normal(size=X.shape)
    X[:5, 3] = np.nan
    assert_array_equal(find_copies(X).originals, np.arange(500) // 5 * 5)


def test_copies_of_copies_join_their_burst(rng):
    X = np.repeat(rng.normal(size=(50, 80)), 4, axis=0) + 0.1 * rng.normal(size=(200, 80))
    X = np.repeat(X, 2, axis=0) + 0.003 * rng.normal(size=(400, 80))
    assert_array_equal(find_copies(X).originals, np.arange(400) // 8 * 8)


def test_a_drifting_sequence_is_held_together_but_not_merged(rng):
    steps = 0.25 * rng.normal(size=(40, 60, 200))
    found = find_copies((rng.normal(size=(40, 1, 200)) + steps.cumsum(axis=1)).reshape(-1, 200))
    assert np.mean(found.sequences == np.arange(2400) // 60 * 60) > 0.99
    assert len(np.unique(found.originals)) > 400


def test_the_approximate_search_finds_them_too(rng, monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_EXACT_ROWS", 1000)
    X = np.repeat(rng.normal(size=(2000, 40)), 3, axis=0) + 0.02 * rng.normal(size=(6000, 40))
    assert_array_equal(find_copies(X).originals, np.arange(6000) // 3 * 3)


def test_classes_that_hold_most_rows_are_not_copies(digits, rng):
    X = digits[0][np.isin(digits[1], [0, 4, 7])][:120]
    for _ in range(30):
        assert len(np.unique(find_copies(rng.permutation(X)).sequences)) == 120


def test_one_long_burst_is_found_among_single_samples(rng):
    sources = np.r_[np.zeros(300, int), np.arange(1, 100)]
    X = rng.normal(size=(100, 50))[sources] + 0.05 * rng.normal(size=(399, 50))
    assert_array_equal(find_copies(X).originals, first_equal(sources))


def records(rng):
    flags = rng.random((2000, 8)) < 0.5
    return np.column_stack([flags, rng.normal(size=(2000, 2)) / 50]), flags[:, 0].astype(int)


def dark_images(rng):
    return rng.random((300, 64)) * np.repeat([1, 0.001], [290, 10])[:, None], None


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: make_moons(500, noise=0.05, random_state=0),
        lambda rng: (make_blobs(500, 30, centers=12, cluster_std=0.2, random_state=0)[0], None),
        lambda rng: make_blobs(300, 30, centers=60, cluster_std=0.2, random_state=0),
        records,
        dark_images,
    ],
    ids=["moons", "tight clusters", "many tight classes", "records", "dark images"],
)
def test_independent_samples_are_not_copies(make, rng):
    X, labels = make(rng)
    assert len(np.unique(find_copies(np.ascontiguousarray(X), labels).sequences)) >= 0.995 * len(X)


def test_a_class_with_a_single_burst_is_merged_like_the_others(rng):
    sources = np.repeat(np.arange(41), 5)
    X = rng.normal(size=(41, 50))[sources] + 0.05 * rng.normal(size=(205, 50))
    assert_array_equal(find_copies(X, sources // 10).originals, 5 * sources)


def test_sequences_in_a_narrow_table_are_whole(rng):
    steps = 0.08 * rng.normal(size=(60, 15, 8))
    found = find_copies((rng.normal(size=(60, 1, 8)) + steps.cumsum(axis=1)).reshape(-1, 8))
    assert np.mean(found.sequences == np.arange(900) // 15 * 15) > 0.95
