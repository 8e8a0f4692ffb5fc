"""Outliers, and batches on another scale or from another source."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils import shuffle

import lexatom
from lexatom import CRC, DLDL, review
from lexatom.trust import shift
from lexatom.trust.novelty import p_values
from lexatom.trust.shift import outlier_level, scale_factors


@pytest.fixture(scope="module")
def tumours():
    X, y = shuffle(*load_breast_cancer(return_X_y=True), random_state=0)
    return lexatom.JPDLLR(random_state=0).fit(X[:300], y[:300]), X[300:], y[300:]


@pytest.mark.parametrize("draw", ["normal", "exponential", "lognormal"])
@pytest.mark.parametrize("n_usual", [30, 1000])
def test_p_values_are_about_uniform_or_cautious(rng, draw, n_usual):
    draw = getattr(rng, draw)
    found = np.concatenate([p_values(draw(size=100), draw(size=n_usual)) for _ in range(100)])
    assert_allclose([np.mean(found < level) for level in (0.1, 0.5)], [0.1, 0.5], atol=0.025)
    assert 0.005 < np.mean(found < 0.02) < 0.03


def test_too_many_outliers_are_found_and_chance_is_not(rng):
    assert not any(outlier_level(rng.random(n), 500) for n in (1, 3, 10, 100, 10_000) * 20)
    assert outlier_level(np.r_[rng.random(800), 0.004 * rng.random(200)], 500) == 0.05


@pytest.mark.parametrize("n_in_pool", [0, 6])
def test_a_few_strangers_in_the_pool_do_not_vouch_for_their_kind(blobs, n_in_pool):
    (X, y), (strangers, _) = blobs(range(5), 80), blobs([9], 60, seed=1, noise=0.4)
    given = np.r_[np.where(np.arange(400) < 20, y, -1), np.full(n_in_pool, -1)]
    model = DLDL(20, random_state=0).fit(np.vstack([X, strangers[:n_in_pool]]), given)
    found = review(model, strangers[6:])
    assert np.mean(found.status == "novel") > 0.7
    assert set(found.status) <= {"novel", "shifted"}
    assert found.accuracy.low < 0.1
    assert np.mean(review(model, blobs(range(5), 60, seed=2)[0]).status == "ok") > 0.92


def test_a_stranger_that_the_models_own_rows_hide_is_found(blobs):
    X, y = blobs(range(3), 40)
    X = np.pad(X, ((0, 0), (0, 10)))
    model = DLDL(20, n_components=20, random_state=0).fit(X, np.where(np.arange(120) < 15, y, -1))
    assert review(model, X[50:51] + 5.0 * (np.arange(50) >= 40)).status[0] == "novel"


@pytest.fixture(scope="module")
def faint(blobs):
    """Classes that differ in 40 of 240 columns, so that no sample of another is an outlier."""

    def draw(classes, n_each, seed):
        X, y = blobs(classes, n_each, seed)
        return np.hstack([X, np.random.default_rng(seed + 9).normal(size=(len(X), 200))]), y

    X, y = draw(range(5), 100, 0)
    return DLDL(20, random_state=0).fit(X, np.where(np.arange(500) < 25, y, -1)), draw


def test_a_foreign_class_is_found_as_a_crowd(faint, monkeypatch):
    monkeypatch.setattr(shift, "outlier_level", lambda *_: 0)
    monkeypatch.setattr(
        shift, "_COMPARED_ROWS", (300, 300)
    )  # The rest are judged by their neighbours.
    model, draw = faint
    X, y = draw(range(7), 60, 1)
    found = review(model, X)
    assert "no name yet" in found.notes[0]
    assert np.mean(found.status[y > 4] == "ok") < 0.2
    assert np.mean(found.status[y <= 4] == "ok") > 0.8
    assert abs(found.accuracy.value - np.mean(found.label == y)) < 0.08


@pytest.mark.parametrize("classes", [range(5), [2], [0] * 20 + [1, 3]])
def test_known_classes_in_any_shares_are_no_crowd(faint, classes):
    model, draw = faint
    assert not review(model, draw(classes, 440 // len(classes), 1)[0]).notes


def test_new_texts_are_no_crowd_for_lacking_the_rare_words_of_the_old(rng):
    y, words = np.arange(400) % 4, np.arange(30_000)
    chances = rng.lognormal(0, 0.9, (4, len(words))) / (1 + words)
    texts = np.array([rng.choice(words, (400, 100), p=p / p.sum()) for p in chances])[y, range(400)]
    counts = sparse.csr_array((np.ones(texts.size), (np.arange(texts.size) // 100, texts.ravel())))
    X = TfidfTransformer().fit_transform(counts)
    model = DLDL(20, random_state=0).fit(X[:200], np.where(np.arange(200) < 32, y[:200], -1))
    assert not review(model, X[200:]).notes


def test_wrong_labels_do_not_make_every_query_novel(blobs, rng):
    X, y = blobs(range(4), 60)
    given = np.where(rng.random(240) < 0.3, rng.integers(4, size=240), y)
    model = lexatom.JPDLLR(rule="local", random_state=0).fit(X, given)
    assert model.record_.label_noise is not None
    assert np.mean(review(model, blobs(range(4), 30, seed=1)[0]).status == "ok") > 0.85


def test_a_batch_of_one_diffuse_class_is_not_shifted(blobs):
    tight, loose = blobs(range(3), 120), blobs([3], 240, seed=1, noise=1.5)
    model = CRC().fit(np.vstack([tight[0], loose[0][:40]]), np.r_[tight[1], loose[1][:40]])
    found = review(model, loose[0][40:])
    assert "shifted" not in found.status


def test_members_of_a_group_do_not_make_other_groups_look_novel(blobs, rng):
    X, y = blobs(range(3), 30)
    groups = np.repeat(np.arange(90), 7)
    X = X[groups] + 0.7 * rng.normal(size=(630, 40))
    model = CRC().fit(X[:420], y[groups[:420]], groups=groups[:420])
    assert np.mean(review(model, X[420:]).status == "ok") > 0.85


@pytest.mark.parametrize("factor", [0.01, 0.5, 2])
def test_a_table_on_another_scale_is_never_ok(tumours, factor):
    model, X, y = tumours
    found = review(model, factor * X)
    assert "ok" not in found.status
    assert "Check their units" in found.notes[0]
    assert found.accuracy.low <= np.mean(found.label == y) <= found.accuracy.high


def test_one_column_in_other_units_is_named(tumours):
    model, X, _ = tumours
    assert "feature 21 " in review(model, X * np.where(np.arange(30) == 21, 0.01, 1)).notes[0]


def test_other_class_shares_and_small_batches_are_no_shift(tumours):
    model, X, y = tumours
    for batch in (X, X[y == 0], X[y == 1], *np.split(X[:40], 20)):
        assert not review(model, batch).notes


def test_a_scale_that_changes_no_label_is_no_shift(blobs):
    found = review(CRC().fit(*blobs(range(3), 30)), 255 * blobs(range(3), 20, seed=1)[0])
    assert not found.notes
    assert np.mean(found.status == "ok") > 0.9


def test_scale_factors_skip_zeros_and_missing_values(rng):
    X = rng.lognormal(size=(400, 6)) * rng.choice([0, 1, 1, np.nan], (400, 6))
    classes = np.arange(200) % 2
    assert_allclose(scale_factors(X[:200], classes, X[200:], classes), 1)
    assert_allclose(scale_factors(X[:200], classes, 10 * X[200:], classes), 10, rtol=0.2)
