import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import lexatom
from lexatom.graphs.copies import find_copies
from lexatom.graphs.variants import describe_images, link_variants

CHANGES = {
    "flip": lambda image: image[:, ::-1],
    "quarter turn": np.rot90,
    "brighter": lambda image: 1.3 * image,
    "shift": lambda image: ndimage.shift(image, (2, -2, 0), order=0),
    "turn": lambda image: ndimage.rotate(image, 10, reshape=False, order=1),
    "crop": lambda image: ndimage.zoom(image[1:23, 2:], (24 / 22, 24 / 22, 1), order=1),
}


@pytest.fixture(scope="module")
def clouds():
    """80 unrelated colour images."""
    noise = np.random.default_rng(0).normal(size=(80, 24, 24, 3))
    return np.exp(4 * ndimage.gaussian_filter(noise, (0, 2, 2, 0)))


def with_twins(images, change):
    return np.concatenate([images, [CHANGES[change](image) for image in images]])


@pytest.mark.parametrize("change", ["flip", "quarter turn", "brighter"])
def test_the_description_ignores_flips_quarter_turns_and_exposure(clouds, change):
    rows = describe_images(with_twins(clouds, change).reshape(160, -1), np.arange(160), (24, 24, 3))
    assert_allclose(rows[80:], rows[:80], atol=0.01)
    assert np.linalg.norm(rows[1:80] - rows[0], axis=1).min() > 0.5


@pytest.mark.parametrize("change", CHANGES)
def test_augmented_images_are_held_together_and_not_merged(clouds, change):
    found = find_copies(with_twins(clouds, change).reshape(160, -1), image_shape=(24, 24, 3))
    assert np.mean(found.sequences == np.arange(160) % 80) > 0.95
    assert change == "brighter" or len(np.unique(found.originals)) == 160


def test_a_flipped_twin_does_not_vouch_for_a_random_label(clouds, rng):
    X, y = with_twins(clouds, "flip"), np.tile(rng.integers(4, size=80), 2)
    found = lexatom.review(lexatom.JPDLLR(image_shape=X.shape[1:], random_state=0).fit(X, y), X, y)
    assert found.accuracy.value < 0.45
    assert_array_equal(found.group, np.arange(160) % 80)
    for train, test in lexatom.LabelledKFold().split(X, y):
        assert not set(train % 80) & set(test % 80)


@pytest.mark.parametrize("most", [2, 6])
def test_loose_families_are_found_among_vectors(rng, most):
    sources = np.repeat(np.arange(150), rng.integers(1, most + 1, 150))
    X = rng.normal(size=(150, 60))[sources] + 0.6 * rng.normal(size=(len(sources), 60))
    found = find_copies(X, sources % 3)
    are_twins = sources[1:] == sources[:-1]
    are_joined = found.sequences[1:] == found.sequences[:-1]
    assert are_joined[are_twins].mean() > 0.9
    assert are_joined[~are_twins].mean() < 0.02
    assert len(np.unique(found.originals)) > 0.95 * len(X)


def test_small_classes_are_not_families(rng):
    classes = np.arange(500) % 100
    X = rng.normal(size=(100, 60))[classes] + 0.7 * rng.normal(size=(500, 60))
    for labels in (classes, np.where(classes < 10, classes, -1), np.full(500, -1)):
        assert len(np.unique(find_copies(X, labels).sequences)) == 500


@pytest.mark.parametrize("n_columns", [2, 10, 60])
@pytest.mark.parametrize("n_rows", [60, 1000])
def test_independent_rows_have_no_variants(rng, n_rows, n_columns):
    for _ in range(10):
        assert not len(link_variants(rng.normal(size=(n_rows, n_columns)), 2)[0])


def test_similar_digits_are_not_variants(digits):
    found = find_copies(np.ascontiguousarray(digits[0]), digits[1], image_shape=(8, 8))
    assert len(np.unique(found.sequences)) > 1790


@pytest.mark.parametrize("kind", ["plain", "standardised", "with gaps", "with dense columns"])
def test_sparse_rows_that_share_a_column_are_not_variants(rng, kind):
    X = rng.random((1200, 100)) * (rng.random((1200, 100)) < 0.02)
    X = {
        "plain": X,
        "standardised": (X - X.mean(axis=0)) / X.std(axis=0),
        "with gaps": np.where(X > 0.95, np.nan, X),
        "with dense columns": np.c_[X, 0.1 * rng.normal(size=(1200, 2))],
    }[kind]
    found = find_copies(X, np.arange(1200) % 3)
    assert len(np.unique(found.sequences)) > 0.95 * len(np.unique(found.originals))
