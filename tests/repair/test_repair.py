"""CorruptionRepair on planted corruptions, judged against the clean pixels."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.datasets import load_breast_cancer, load_sample_image
from sklearn.svm import SVC

import lexatom
from lexatom import CorruptionRepair, corrupt

SHAPE, N_TRAIN = (16, 16), 400


@pytest.fixture(scope="module")
def images(digits):
    """500 digits, enlarged, whose ink is pure white."""
    enlarged = ndimage.zoom(digits[0][:500].reshape(-1, 8, 8), (1, 2, 2), order=1)
    return (enlarged * 20).clip(0, 255).round()


def rows(stack):
    return stack.reshape(len(stack), -1)


def error(found, clean):
    return np.sqrt(np.mean((rows(found) - rows(clean)) ** 2))


def spoil(images, **levels):
    rng = np.random.RandomState(0)
    for kind, level in levels.items():
        if kind == "grey":
            stuck = 100 + rng.randint(-2, 3, images.shape)
            images = np.where(rng.random(images.shape) < level, stuck, images)
        else:
            images = corrupt(images, kind.replace("_", "-"), level, random_state=rng)
    return images


CASES = {
    "white": ({"white": 0.3}, 0.2, r"(2[89]|3[012])% of pixels stuck near 255$"),
    "nearly stuck": ({"grey": 0.3}, 0.25, r"(2[89]|3[012])% of pixels stuck near 100$"),
    "salt and pepper": ({"salt_pepper": 0.3}, 0.25, r"stuck near (0|255);.*stuck near (0|255)$"),
    "uniform": ({"uniform": 0.4}, 0.35, r"(3[6-9]|4[0-4])% of pixels replaced at random$"),
    "block": ({"block": 0.25}, 0.5, r"(9\d|100)% of images occluded, over 2[4-7]%"),
    "noise": ({"gaussian": 0.2}, 0.65, r"noise of deviation about [45]\d"),
    "mixture": ({"block": 0.2, "white": 0.2}, 0.4, r"stuck near 255;.*occluded"),
}


@pytest.mark.parametrize("case", CASES)
def test_it_learns_the_corruption_from_corrupted_images_alone(case, images):
    levels, share, summary = CASES[case]
    spoiled = spoil(images, **levels)
    model = CorruptionRepair(SHAPE).fit(spoiled[:N_TRAIN])
    assert re.search(summary, model.summary_)
    for part in (np.s_[:50], np.s_[N_TRAIN:]):
        repaired = model.transform(spoiled[part])
        assert error(repaired, images[part]) < share * error(spoiled[part], images[part])


@pytest.fixture(scope="module")
def clean_model(images):
    return CorruptionRepair(SHAPE).fit(images[:N_TRAIN])


@pytest.mark.parametrize("case", CASES)
def test_corrupted_queries_are_repaired_after_clean_training(case, images, clean_model):
    spoiled, clean = spoil(images[N_TRAIN:], **CASES[case][0]), images[N_TRAIN:]
    share = CASES[case][1] + 0.2
    assert error(clean_model.transform(spoiled), clean) < share * error(spoiled, clean)


@pytest.mark.parametrize("case", ["white", "uniform", "block"])
def test_the_outlier_map_marks_the_wrong_pixels(case, images):
    spoiled = spoil(images, **CASES[case][0])
    chances = CorruptionRepair(SHAPE).fit(spoiled).outlier_map(spoiled[:100])
    wrong_by = rows(np.abs(spoiled - images))[:100]
    assert 0 <= chances.min() <= chances.max() <= 1
    assert chances[wrong_by > 80].mean() > 0.9
    assert chances[wrong_by == 0].mean() < 0.12


@pytest.mark.parametrize("levels", [{"uniform": 0.4}, {"block": 0.25}], ids=str)
def test_the_clean_majority_is_spared_when_only_some_are_corrupted(levels, images):
    is_hit = np.arange(len(images)) % 4 == 0
    spoiled = np.where(is_hit[:, None, None], spoil(images, **levels), images)
    repaired = CorruptionRepair(SHAPE).fit_transform(spoiled)
    assert error(repaired[is_hit], images[is_hit]) < 0.55 * error(spoiled[is_hit], images[is_hit])
    assert error(repaired[~is_hit], images[~is_hit]) < 6


def test_round_occluders_are_found(images, rng):
    large = ndimage.zoom(images[:250], (1, 1.5, 1.5), order=1)
    centres = rng.uniform(5, 19, (2, len(large), 1, 1))
    hidden = np.hypot(*(np.indices((24, 24))[:, None] - centres)) < 6
    shades = rng.uniform(60, 220, (len(large), 1, 1)) + rng.normal(0, 8, large.shape)
    spoiled = np.where(hidden, shades.clip(0, 255), large)
    model = CorruptionRepair((24, 24)).fit(spoiled)
    found = model.outlier_map(spoiled) > 0.5
    assert re.match(r"([89]\d|100)% of images occluded", model.summary_)
    assert (found & rows(hidden)).sum() > 0.6 * (found | rows(hidden)).sum()
    assert error(model.transform(spoiled), large) < 0.65 * error(spoiled, large)


@pytest.mark.parametrize("n_channels", [1, 3])
def test_soft_occluders_of_any_shape_are_filled_and_the_rest_is_kept(images, n_channels, rng):
    """These are not drawn as the detector's own are: a turned cross, cut from a photograph."""
    clean = images[..., None] * [1, 0.7, 0.4][:n_channels]
    model, clean = CorruptionRepair(clean.shape[1:]).fit(clean[:N_TRAIN]), clean[N_TRAIN:]
    cross = np.zeros(SHAPE)
    cross[6:10, 2:14] = cross[2:14, 6:10] = 1
    turned = [ndimage.rotate(cross, angle, reshape=False) for angle in rng.uniform(0, 90, 100)]
    opacity = ndimage.gaussian_filter(turned, (0, 0.5, 0.5)).clip(0, 1).round(1)[..., None]
    photo = load_sample_image("flower.jpg")[:400:5, :400:5, :n_channels]
    covers = np.stack([photo[y : y + 16, x : x + 16] for y, x in rng.integers(64, size=(100, 2))])
    spoiled = clean + opacity * (covers - clean)
    repaired = model.transform(spoiled)
    assert error(repaired, clean) < 0.6 * error(spoiled, clean)
    assert np.mean(repaired.reshape(spoiled.shape)[:, ::15, ::15] == spoiled[:, ::15, ::15]) > 0.9
    assert_allclose(
        np.vstack([model.transform(image[None]) for image in spoiled[:20]]), repaired[:20], atol=0.5
    )


def test_soft_occluders_in_a_few_training_images_are_removed_from_them(images):
    is_hit = np.arange(len(images)) % 5 == 0
    spoiled = np.where(is_hit[:, None, None], spoil(images, blob=0.3), images)
    model = CorruptionRepair(SHAPE).fit(spoiled)
    repaired = model.transform(spoiled)
    assert re.match(r"(1[6-9]|2[0-4])% of images occluded", model.summary_)
    assert error(repaired[is_hit], images[is_hit]) < 0.55 * error(spoiled[is_hit], images[is_hit])
    assert error(repaired[~is_hit], images[~is_hit]) < 6


def test_plain_vectors_are_repaired(images):
    spoiled = rows(spoil(images, uniform=0.2))
    model = CorruptionRepair().fit(spoiled)
    assert "values replaced at random" in model.summary_
    assert error(model.transform(spoiled), images) < 0.4 * error(spoiled, images)


def test_a_sentinel_far_outside_the_range_is_found(images, rng):
    spoiled = np.where(rng.random(images.shape) < 0.1, -9999, images)
    model = CorruptionRepair(SHAPE).fit(spoiled)
    assert "stuck below 0" in model.summary_
    assert error(model.transform(spoiled), images) < 8


def test_one_hot_pixel_is_not_taken_for_over_exposure(images, clean_model):
    queries = rows(images[N_TRAIN:]).copy()
    queries[:, 100] = 900
    assert clean_model.transform(queries).max() < 256


def test_colour_channels_stay_in_their_places(images):
    colour = np.stack([images, 255 - images, images / 2], axis=-1)[:200, :, 2:]
    spoiled = spoil(colour, salt_pepper=0.2)
    repaired = CorruptionRepair((16, 14, 3)).fit_transform(spoiled)
    assert error(repaired, colour) < 0.25 * error(spoiled, colour)


def clean_sets(digits, images):
    rng, X = np.random.default_rng(0), digits[0]
    squares = rng.normal(0, 0.03, (300, *SHAPE))
    for image, (top, left) in zip(squares, rng.integers(10, size=(300, 2)), strict=True):
        image[top : top + 6, left : left + 6] += 1
    topics = rng.dirichlet(np.full(10, 0.2), 500) @ rng.dirichlet(np.full(300, 0.1), 10)
    return {
        "white ink": (images, SHAPE),
        "black ink": (255 - images, SHAPE),
        "two shades": (255.0 * (images > 100), SHAPE),
        "few digits": (X[:60], (8, 8)),
        "digits as vectors": (X, None),
        "squares that are the subject": (squares, SHAPE),
        "word counts": (rng.poisson(200 * topics).astype(float), None),
        "categories": (np.eye(40)[rng.integers(40, size=300)], None),
        "no order at all": (rng.random((200, *SHAPE)), SHAPE),
        "constant": (np.ones((50, *SHAPE)), SHAPE),
        "two samples": (X[:2], (8, 8)),
        "one line of pixels": (X[:200], (1, 64)),
        "table": (load_breast_cancer().data, None),
    }


def test_clean_data_is_left_alone(digits, images):
    for name, (X, shape) in clean_sets(digits, images).items():
        model = CorruptionRepair(shape).fit(X)
        assert model.summary_ == "no corruption found", name
        assert (model.transform(X) != rows(X)).any(axis=1).mean() <= 0.01, name


def test_a_classifier_loses_nothing_on_clean_digits(digits):
    X, y = digits
    repaired = CorruptionRepair((8, 8)).fit(X[::2]).transform(X)
    plain, mended = (SVC().fit(Z[::2], y[::2]).score(Z[1::2], y[1::2]) for Z in (X, repaired))
    assert mended >= plain - 0.003


def test_missing_pixels_are_filled_and_the_others_kept(images, rng):
    missing = rng.random(images.shape) < 0.4
    model = CorruptionRepair(SHAPE).fit(np.where(missing, np.nan, images))
    repaired = model.transform(np.where(missing, np.nan, images))
    assert model.summary_ == "40% of pixels missing"
    assert error(repaired, images) < 12
    assert np.mean(repaired[~rows(missing)] == images[~missing]) > 0.995
    garbled = np.where(missing, np.inf, images)
    assert_array_equal(CorruptionRepair(SHAPE).fit_transform(garbled, mask=missing), repaired)
    assert_array_equal(model.transform(np.ma.masked_array(garbled, missing)), repaired)
    assert (model.outlier_map(images, missing)[rows(missing)] == 1).all()


def test_one_mask_may_serve_every_image_and_channel(images):
    colour, dead = np.stack([images, images], axis=-1)[:60], np.zeros(SHAPE, int)
    dead[5] = 1
    chances = CorruptionRepair((*SHAPE, 2)).fit(colour).outlier_map(colour[:3], dead)
    assert_array_equal(
        chances.reshape(3, *SHAPE, 2), np.broadcast_to(dead[..., None], colour[:3].shape)
    )


@pytest.mark.parametrize("mask", [np.zeros((3, 5), bool), np.full(SHAPE, 0.5)])
def test_a_wrong_mask_is_refused(mask, images, clean_model):
    with pytest.raises(ValueError, match="mask must"):
        clean_model.transform(images[:3], mask)


def test_a_table_is_filled_better_than_by_its_column_means(rng):
    table = load_breast_cancer(as_frame=True).data
    gaps = table.mask(rng.random(table.shape) < 0.2)
    filled = CorruptionRepair().set_output(transform="pandas").fit_transform(gaps)
    errors = [
        ((guess - table) / table.std()).pow(2).mean().mean()
        for guess in (filled, gaps.fillna(gaps.mean()))
    ]
    assert errors[0] < 0.35 * errors[1]
    pd.testing.assert_frame_equal(filled[gaps.notna()], gaps)


def test_a_constant_column_in_a_table_is_kept():
    table = np.c_[load_breast_cancer().data, np.full(569, 7.0)]
    table[0, 0] = np.nan
    np.testing.assert_array_equal(CorruptionRepair().fit_transform(table)[1:], table[1:])


def test_a_blank_row_or_column_gets_finite_values(images):
    X = rows(images[:80]).copy()
    X[3], X[:, 100] = np.nan, np.nan
    assert np.isfinite(CorruptionRepair(SHAPE).fit_transform(X)).all()


@pytest.fixture(scope="module")
def mixed(images):
    spoiled = rows(spoil(images, block=0.2, white=0.2)).astype(np.float32)
    return CorruptionRepair(SHAPE).fit(spoiled[:N_TRAIN]), spoiled


def test_a_repair_depends_on_neither_batch_nor_file_nor_threads(mixed, tmp_path):
    model, spoiled = mixed
    queries = spoiled[N_TRAIN : N_TRAIN + 10]
    before, together = queries.copy(), model.transform(queries)
    lexatom.save(model, tmp_path / "model")
    threaded = CorruptionRepair(SHAPE, n_jobs=3).fit(spoiled[:N_TRAIN])
    assert together.dtype == np.float32
    assert_array_equal(queries, before)
    assert_array_equal(lexatom.load(tmp_path / "model").transform(queries), together)
    assert_allclose(threaded.transform(queries), together, atol=0.05)
    assert_allclose(np.vstack([model.transform(row[None]) for row in queries]), together, atol=0.05)


@pytest.mark.parametrize("scale", [2.0**-20, 2.0**20])
def test_the_scale_of_the_data_does_not_matter(scale, mixed):
    model, spoiled = mixed
    scaled = CorruptionRepair(SHAPE).fit(scale * spoiled[:N_TRAIN])
    queries = spoiled[N_TRAIN:]
    assert_allclose(scaled.transform(scale * queries) / scale, model.transform(queries), atol=0.05)


@pytest.mark.parametrize("factor", [0, 1 / 255, 255])
def test_queries_on_another_scale_are_not_repaired(factor, images, clean_model, mixed):
    queries = factor * rows(images[N_TRAIN:])
    for model in (clean_model, mixed[0]):
        assert_array_equal(model.transform(queries), queries)


@pytest.mark.parametrize("factor", [1 / 255, 257])
def test_corrupted_queries_in_other_units_are_repaired_in_them(factor, mixed):
    model, spoiled = mixed
    queries = spoiled[N_TRAIN:].astype(float)
    assert error(model.transform(factor * queries) / factor, model.transform(queries)) < 1


@pytest.mark.parametrize("gain", [0.1, 0.5, 0.8, 1.3, 2, 5])
def test_another_exposure_is_not_corruption(gain, images, clean_model):
    queries = gain * rows(images[N_TRAIN:])
    assert (clean_model.transform(queries) != queries).any(axis=1).mean() <= 0.03


def test_sources_are_other_samples_heaviest_first(images, clean_model):
    atoms, weights = clean_model.sources(images[:5], n_atoms=4)
    distances = np.linalg.norm(atoms - rows(images[:5])[:, None], axis=2)
    assert (np.diff(weights) <= 0).all()
    assert 0 < weights.sum(axis=1).max() <= 1
    assert (
        10
        < distances.min()
        <= distances.max()
        < np.linalg.norm(rows(images - images[0]), axis=1).mean()
    )
