import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, make_moons, make_swiss_roll
from sklearn.neighbors import NearestNeighbors

import lexatom
from lexatom.graphs.blends import find_sources


def smote(X, n_rows, rng):
    nearest = NearestNeighbors(n_neighbors=5).fit(X).kneighbors(return_distance=False)
    starts = rng.integers(len(X), size=n_rows)
    ends = nearest[starts, rng.integers(5, size=n_rows)]
    return X[starts] + rng.uniform(0.02, 0.98, (n_rows, 1)) * (X[ends] - X[starts])


@pytest.mark.parametrize("n_blends", [40, 1000])
def test_blends_are_traced_to_the_rows_that_made_them(rng, n_blends):
    X = load_breast_cancer().data[:200]
    X = np.vstack([X, smote(X[:30], n_blends, rng)]).astype(np.float32)
    sources = find_sources(X, np.arange(len(X)))
    assert_array_equal(sources[:200], np.arange(200))
    assert np.mean(sources[200:] < 30) > 0.9


def test_smote_changes_no_model(digits, rng):
    """The blends come first, and still the real rows are those that are learned."""
    X, y = digits[0][:150], digits[1][:150]
    blended = np.vstack([smote(X[y == 3], 200, rng), X])
    models = (lexatom.AutoClassifier(random_state=0) for _ in range(2))
    plain, resampled = next(models).fit(X, y), next(models).fit(blended, np.r_[[3] * 200, y])
    assert_allclose(resampled.predict_proba(digits[0][-50:]), plain.predict_proba(digits[0][-50:]))


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: make_moons(1000, noise=0.05, random_state=0)[0],
        lambda rng: make_swiss_roll(1000, random_state=0)[0],
        lambda rng: np.outer(rng.random(300), [1.0, 2, 3]),
        lambda rng: np.unique(rng.integers(10, size=(2000, 3)), axis=0) / 7,
        lambda rng: np.column_stack([rng.integers(2, size=(500, 3)), rng.random(500)]),
        lambda rng: 1 + np.eye(8)[rng.integers(8, size=400)] * rng.normal(size=(400, 1)),
    ],
    ids=["plane", "surface", "line", "grid", "flags and a number", "one factor at a time"],
)
def test_rows_that_line_up_by_nature_are_no_blends(make, rng):
    X = make(rng)
    assert_array_equal(find_sources(X, np.arange(len(X))), np.arange(len(X)))
