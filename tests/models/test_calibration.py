import numpy as np
import pytest
from numpy.testing import assert_allclose

from lexatom.models.calibration import (
    PoolSigns,
    adjusted_shares,
    fit_pool_temperature,
    fit_temperature,
    label_weights,
    matching_temperature,
    softmax,
)


def planted(rng, n_rows, temperature, n_classes=6):
    """Scores, and labels that are drawn from their softmax at this temperature."""
    scores = rng.normal(size=(n_rows, n_classes))
    return scores, np.argmax(scores / temperature + rng.gumbel(size=scores.shape), axis=1)


@pytest.mark.parametrize("temperature", [0.1, 0.5, 2])
@pytest.mark.parametrize("n_rows", [3000, 60_000])
def test_a_planted_temperature_is_found(rng, temperature, n_rows):
    found = fit_temperature(*planted(rng, n_rows, temperature))
    assert found == pytest.approx(temperature, rel=0.12)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_probabilities_do_not_depend_on_the_scale_of_the_scores(rng, scale):
    scores, labels = planted(rng, 200, 0.5)
    scaled = (scale * scores).astype(np.float32)
    expected = softmax(scores, fit_temperature(scores, labels))
    assert_allclose(softmax(scaled, fit_temperature(scaled, labels)), expected, atol=1e-4)


def test_a_class_that_is_mostly_lost_counts_only_for_its_share(rng):
    scores, labels = planted(rng, 3000, 0.3, n_classes=3)
    scores[labels == 2] = rng.normal(size=(np.sum(labels == 2), 3))
    rare = np.array([0.499, 0.499, 0.002])
    assert fit_temperature(scores, labels, shares=rare) < 0.45 < fit_temperature(scores, labels)


def test_below_two_labels_per_class_the_labels_have_no_say(rng):
    scores, labels = planted(rng, 11, 0.5)
    assert fit_temperature(scores, labels) == fit_temperature(scores, scores.argmin(axis=1))


def test_no_mistake_among_few_labels_is_not_certainty(rng):
    scores = rng.normal(size=(12, 6))
    probabilities = softmax(scores, fit_temperature(scores, scores.argmax(axis=1)))
    assert 0.7 < probabilities.max(axis=1).mean() < 0.995


def test_equal_scores_give_equal_probabilities():
    scores = np.zeros((20, 4))
    assert_allclose(softmax(scores, fit_temperature(scores, np.arange(20) % 4)), 0.25)


def test_a_pool_is_calibrated_even_by_its_hardest_labels(rng):
    scores, labels = planted(rng, 8000, 0.3)
    hard = np.flatnonzero(softmax(scores, 0.3).max(axis=1) < 0.7)
    found = fit_pool_temperature(scores, scores[hard], labels[hard], PoolSigns(0.99, 0.9, 0.1))
    assert found == pytest.approx(0.3, rel=0.15)


@pytest.mark.parametrize("better", [{"stability": 0.99}, {"agreement": 0.99}, {"drift": 0.3}])
def test_with_few_labels_each_good_sign_makes_a_pool_surer(rng, better):
    (scores, labels), poor = planted(rng, 500, 0.3), PoolSigns(0.7, 0.3, 0.0)
    unsure, sure = (
        fit_pool_temperature(scores, scores[:15], labels[:15], signs)
        for signs in (poor, poor._replace(**better))
    )
    assert sure < 0.9 * unsure


def test_a_pool_that_collapses_into_one_class_earns_no_certainty():
    assert PoolSigns(0.9, 0.5, 0.9).expected_odds == PoolSigns(0.9, 0.5, 0.4).expected_odds < 2


def test_a_class_that_is_often_missed_gets_its_share_back(rng):
    shares, confusion = np.array([0.5, 0.3, 0.2]), np.array([[4, 0, 6], [0, 10, 0], [0, 1, 9]]) / 10
    labels = np.repeat(np.arange(3), 500)
    guesses = np.array([rng.choice(3, p=confusion[label]) for label in labels])
    assert_allclose(adjusted_shares(shares @ confusion, guesses, labels), shares, atol=0.06)


def test_the_labels_of_a_dominant_class_count_for_its_share():
    weights = label_weights(np.repeat([0, 1], 5), np.array([0.9, 0.1]))
    assert weights[:5].sum() / weights.sum() == pytest.approx(0.9)
    assert weights.sum() == pytest.approx(5 / (0.9**2 + 0.1**2))


def test_a_temperature_is_matched_across_scales(rng):
    scores = rng.normal(size=(200, 4))
    accuracy = softmax(scores, 0.4).max(axis=1).mean()
    assert matching_temperature(7 * scores, accuracy) == pytest.approx(2.8, rel=0.01)
