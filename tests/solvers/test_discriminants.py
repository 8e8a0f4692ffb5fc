import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge

from lexatom.solvers.discriminants import (
    Discriminants,
    measure_scatter,
    mixing_weights,
    softmax_regression,
)

RIDGE, ONES = 0.7, np.ones(48)


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2, 3], [5, 9, 14, 20])
    return rng.normal(size=(4, 12))[labels] + rng.normal(size=(48, 12)), labels


def test_scatter_does_not_depend_on_the_blocks_or_a_far_origin(problem):
    rows, labels = problem
    blocks = [(rows[part] + 1e6, labels[part], ONES[part]) for part in (slice(7), slice(7, None))]
    scatter = measure_scatter(blocks, 4)
    means = np.array([rows[labels == label].mean(axis=0) for label in range(4)])
    assert_allclose(scatter.class_offsets, means - rows.mean(axis=0), atol=1e-8)
    assert_allclose(scatter.within, (rows - means[labels]).T @ (rows - means[labels]), atol=1e-6)


def test_directions_whiten_the_classes_and_the_first_part_them(problem):
    scatter = measure_scatter([(*problem, ONES)], 4)
    directions = Discriminants(scatter, RIDGE * np.eye(12), 7).directions
    metric = scatter.within + RIDGE * np.eye(12)
    assert_allclose(directions @ metric @ directions.T, np.eye(7), atol=1e-8)
    between = scatter.counts @ (scatter.class_offsets @ directions.T) ** 2
    assert between[0] > between[1] > between[2] > 0.1
    assert_allclose(between[3:], 0, atol=1e-12)


@pytest.mark.parametrize("groups", [np.arange(48), np.arange(48) % 19], ids=["alone", "grouped"])
@pytest.mark.parametrize("weights", [ONES, np.linspace(0.3, 2, 48)], ids=["even", "weighted"])
def test_unseen_positions_equal_refitting(problem, groups, weights):
    rows, labels = problem
    found = Discriminants(measure_scatter([(*problem, weights)], 4), RIDGE * np.eye(12), 3)
    seen, unseen = found.project(rows, labels, weights, groups)
    one_hot = np.eye(4)[labels]
    mix = np.linalg.lstsq(Ridge(RIDGE).fit(rows, one_hot, weights).predict(rows), seen)[0]
    for group in np.unique(groups):
        rest = groups != group
        refitted = Ridge(RIDGE).fit(rows[rest], one_hot[rest], weights[rest]).predict(rows[~rest])
        assert_allclose(unseen[~rest], refitted @ mix, atol=1e-7)


def test_mixing_weights_agree_with_scikit_learn_and_are_never_negative():
    rng, labels = np.random.default_rng(0), np.arange(200) % 2
    scores = rng.normal(size=(200, 2, 3)) + np.eye(2)[labels][..., None] * [1, 0.5, -1]
    leads = scores[:, 1, :2] - scores[:, 0, :2]
    scale = RIDGE**-0.5  # Turns the reference's penalty of 1 into ours.
    reference = scale * LogisticRegression(fit_intercept=False).fit(scale * leads, labels).coef_[0]
    assert_allclose(mixing_weights(scores, labels, RIDGE), [*reference, 0], atol=0.01)


def test_softmax_regression_agrees_with_scikit_learn(problem):
    rows, labels = problem
    weights = softmax_regression(rows, labels, 4, RIDGE, counts := 1 + np.arange(48) % 3)
    scale = RIDGE**-0.5  # Turns the reference's penalty of 1 into ours.
    reference = LogisticRegression(tol=1e-10, max_iter=1000).fit(scale * rows, labels, counts)
    assert_allclose(weights[:-1], scale * reference.coef_.T, atol=0.01)
    assert_allclose(weights[-1], reference.intercept_, atol=0.03)


def test_a_wide_scatter_is_that_of_the_definition():
    rng = np.random.default_rng(0)
    rows, labels, weights = rng.normal(5, 1, (90, 600)), np.arange(90) % 3, rng.random(90)
    blocks = [(rows[part], labels[part], weights[part]) for part in (np.s_[:50], np.s_[50:])]
    means = np.array([np.average(rows[k::3], 0, weights[k::3]) for k in range(3)])
    apart = rows - means[labels]
    expected = (apart.T * weights) @ apart
    assert_allclose(measure_scatter(blocks, 3).within, expected, atol=1e-10)
