import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

import lexatom
from lexatom.models.jpdl import label_noise
from lexatom.models.jpdl.tuning import Conditioning


def spoil(labels, kind, rate):
    rng, n_classes = np.random.default_rng(0), labels.max() + 1
    shifts = 1 if kind == "paired" else rng.integers(1, n_classes, len(labels))
    return (labels + shifts * (rng.random(len(labels)) < rate)) % n_classes


def fit(X, y, **parameters):
    return lexatom.JPDLLR(repair=False, random_state=0, **parameters).fit(X, y)


def correct(X, given):
    rows, tuned = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0).sum()), Conditioning((), 0.3, 0.2)
    rng = np.random.RandomState(0)
    return label_noise.correct_labels(rows, given, np.arange(len(X)), tuned, rng)


@pytest.mark.parametrize("kind", ["random", "paired"])
def test_wrong_labels_cost_little_are_named_and_stay_as_given(kind, digits):
    order = np.random.default_rng(0).permutation(len(digits[1]))
    (X, queries), (y, truth) = ((part[order[:500]], part[order[500:900]]) for part in digits)
    given = spoil(y, kind, 0.35)
    model = fit(X, given)
    accuracy = model.score(queries, truth)
    assert accuracy > max(0.92, fit(X, given, correct_labels=False).score(queries, truth) + 0.02)
    assert abs(model.predict_proba(queries).max(axis=1).mean() - accuracy) < 0.06
    assert_allclose(model.label_noise_.diagonal().mean(), np.mean(given == y), atol=0.05)
    found = lexatom.review(model, X, given)
    assert_array_equal(found.label, given)
    assert np.mean((found.status == "suspect") == (given != y)) > 0.93


def test_the_noise_matrix_is_recovered_across_batches(monkeypatch):
    monkeypatch.setattr(label_noise, "_BATCH_ROWS", (300, 300))
    X, y = make_blobs(900, 8, centers=4, random_state=0)
    given = spoil(y, "paired", 0.3)
    found = correct(X, given)
    assert np.mean(found.labels == y) > 0.99
    assert_allclose(found.noise, np.eye(4)[y].T @ np.eye(4)[given] / 225, atol=0.04)


@pytest.mark.parametrize("spread", [1, 5, 8, 1000])
def test_right_labels_are_left_alone_however_much_the_classes_overlap(spread):
    assert correct(*make_blobs(500, 4, centers=5, cluster_std=spread, random_state=1)) is None


@pytest.mark.parametrize(("n_classes", "spread"), [(60, 3), (100, 2.5)])
def test_right_labels_are_left_alone_among_many_small_classes(n_classes, spread):
    X, y = make_blobs(8 * n_classes, 4, centers=n_classes, cluster_std=spread, random_state=0)
    assert correct(X, y) is None


def test_beliefs_follow_bayes_rule_under_the_noise_that_they_imply():
    """Near a boundary, the label "2" is evidence for the class 1, but "1" is none for 2."""
    X, y = make_blobs([600] * 3, centers=[[-4, 0], [0, 0], [4, 0]], random_state=0)
    given = spoil(y, "paired", 0.3)
    labels, is_near = correct(X, given).labels, np.abs(X[:, 0] - 2.3) < 0.3
    assert np.all(labels[is_near & (given == 1)] == 1)
    assert np.all(labels[(np.abs(X[:, 0] - 1.7) < 0.3) & (given == 0)] == 2)


def test_balancing_is_the_fixed_point_of_unbalanced_sinkhorn():
    joint, sizes = np.random.default_rng(0).random((50, 3)) * [1, 2, 4], np.array([25.0, 15, 10])
    beliefs = label_noise._balanced(joint, sizes)
    factors = beliefs / joint * beliefs.sum(axis=0) / sizes
    assert_allclose(beliefs.sum(axis=1), 1)
    assert_allclose(factors / factors[:, :1], 1, rtol=0.03)


def test_a_rare_class_that_is_hard_to_find_is_not_taken_for_noise():
    X, y = make_blobs([900, 100], 8, centers=np.outer([0, 0.3], np.ones(8)), random_state=0)
    assert correct(X, y) is None


def test_a_class_whose_labels_are_all_wrong_is_not_lost():
    X, y = make_blobs(300, 8, centers=4, random_state=0)
    given = spoil(y, "random", 0.3)
    given[:3] = 4
    assert 4 in correct(X, given).labels


def test_held_out_scores_do_not_echo_the_labels():
    X, y = make_blobs(400, 30, centers=10, cluster_std=14, random_state=0)
    given = spoil(y, "random", 0.35)
    found = correct(X, given)
    is_wrong = (given != y)[found.tested]
    guesses = found.scores.argmax(axis=1)[is_wrong]
    by_chance = np.mean(guesses != y[found.tested][is_wrong]) / 9
    assert np.mean(guesses == given[found.tested][is_wrong]) < by_chance + 0.04
