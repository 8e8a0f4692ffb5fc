"""Probabilities from class scores, through one temperature so that the best class stays best.

A *sharpness* is the lead of a typical best class over the second, in logits. Unlike a temperature,
it does not depend on the scale of the scores.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from lexatom.solvers.rows import drawn
from lexatom.types import Floats, Indices

_SHARPNESSES = np.geomspace(0.1, 100, 61)
_FINENESS = 8  # The prior needs a finer grid than the likelihood, and costs less.
# Chosen on UC Merced, USPS, Fashion-MNIST, COIL-20 and Extended Yale B.
_USUAL_SHARPNESS, _UNTESTED_SHARPNESS = 3.0, 0.8
_STRAY_SHARE = 0.002  # Of labels that no score explains; it bounds the pull of each.
_MAX_SCORES, _MIN_ROWS = 2**17, 256  # These bound the time.

# The log odds of a pool's accuracy, as a regression on its `PoolSigns`; the spread about that; and
# what a held-out label is worth, given that it also helped to weigh the learners. Fitted on 48
# cases from 24 sets of images, text and tables, which held few with a drift above the limit.
_POOL_REGRESSION, _POOL_SPREAD, _LABEL_WORTH = (-0.94, 0.79, 0.11, 2.25), 0.4, 0.53
_USUAL_DRIFT, _MOST_DRIFT = 0.1, 0.35
_ADJUSTING_ROUNDS = 12  # Stopping early keeps a few labels from deciding the shares alone.
_UNTESTED_SKILL = 0.5  # With one label per class, those pools were about halfway above chance.


class PoolSigns(NamedTuple):
    """What tells how right a pool's labels are, without testing any. Each is a share of rows."""

    #: Those that keep their class when a fifth of the labels is hidden.
    stability: float
    #: Those on which a classifier of the remaining labels alone agrees.
    agreement: float
    #: Those by which the pool's own gaps overruled the estimated class shares; None if known.
    drift: float | None

    @property
    def expected_odds(self) -> float:
        """The log odds that a row is right."""
        drift = _USUAL_DRIFT if self.drift is None else min(self.drift, _MOST_DRIFT)
        odds = logit(np.clip([self.stability, self.agreement], 0.005, 0.995))
        return float(np.dot(_POOL_REGRESSION, [1, *odds, drift]))


def softmax(scores: Floats, temperature: float) -> Floats:
    """Turn each row of scores into probabilities."""
    weights = np.exp((scores - scores.max(axis=1, keepdims=True)) / temperature)
    return weights / weights.sum(axis=1, keepdims=True)


def can_calibrate(n_tested: int, n_classes: int) -> bool:
    """Whether there are two labels per class. Holding out a lone one would lose its class."""
    return n_tested >= 2 * n_classes


def fit_temperature(
    held_out_scores: Floats,
    labels: Indices,
    *,
    shares: Floats | None = None,
    label_noise: Floats | None = None,
) -> float:
    """The temperature's posterior mean, on a log scale, given the labels of held-out rows.

    With `shares`, each class counts for its share, however many labels it has. With `label_noise`,
    the chance that each class (row) gets each label, the probabilities are those of the true class.
    """
    gap = typical_gap(held_out_scores)
    if not can_calibrate(*held_out_scores.shape):
        return gap / _UNTESTED_SHARPNESS
    tried = gap / _SHARPNESSES[::-1]
    logs = np.linspace(np.log(tried[0]), np.log(tried[-1]), _FINENESS * len(tried))
    fits = _log_likelihoods(held_out_scores, labels, tried, shares, label_noise)
    beliefs = np.interp(logs, np.log(tried), fits)
    beliefs -= np.log1p((logs - np.log(gap / _USUAL_SHARPNESS)) ** 2)  # A standard Cauchy prior.
    return float(np.exp(np.average(logs, weights=np.exp(beliefs - beliefs.max()))))


def fit_pool_temperature(
    scores: Floats, held_out_scores: Floats, labels: Indices, signs: PoolSigns
) -> float:
    """The temperature at which the mean confidence of a pool is its posterior mean accuracy.

    `scores` are those of the unlabelled rows. The `signs` give the prior, since a few dozen labels
    leave the accuracy in much doubt. Each held-out label is then judged at its own scores, so it
    does no harm if hard ones were picked, and counts for the share of its class in the pool.
    """
    if not can_calibrate(*held_out_scores.shape):
        return matching_temperature(scores, 1 - (1 - _UNTESTED_SKILL) * (1 - 1 / scores.shape[1]))
    tried, accuracies = _mean_confidences(scores)
    odds = logit(accuracies.clip(1e-6, 1 - 1e-6))
    surprises = (odds - signs.expected_odds) / _POOL_SPREAD
    shares = adjusted_shares(predicted_shares(scores), held_out_scores.argmax(axis=1), labels)
    fits = _log_likelihoods(held_out_scores, labels, tried, shares)
    beliefs = _LABEL_WORTH * fits - 2.5 * np.log1p(surprises**2 / 4)  # Student's t with 4.
    posterior = np.exp(beliefs - beliefs.max()) * (np.abs(np.gradient(odds)) + 1e-12)
    return matching_temperature(scores, np.average(accuracies, weights=posterior))


def matching_temperature(scores: Floats, accuracy: float) -> float:
    """The temperature at which the mean confidence of these scores is this accuracy."""
    tried, confidences = _mean_confidences(scores)
    return float(np.exp(np.interp(accuracy, confidences, np.log(tried))))


def predicted_shares(scores: Floats) -> Floats:
    """The share of the rows that each class wins, counting one more row for each."""
    counts = np.bincount(scores.argmax(axis=1), minlength=scores.shape[1]) + 1
    return counts / counts.sum()


def adjusted_shares(won: Floats, guesses: Indices, labels: Indices) -> Floats:
    """The shares that would win these, were classes confused as the held-out labels are; by EM.

    A class that is often missed wins few rows, and its misses would otherwise count for little.
    """
    accuracy = np.mean(guesses == labels)
    confusion = accuracy * np.eye(len(won)) + (1 - accuracy) * won  # One more label in each class.
    np.add.at(confusion, (labels, guesses), 1)
    confusion, shares = confusion / confusion.sum(axis=1, keepdims=True), won
    for _ in range(_ADJUSTING_ROUNDS):
        shares = shares * (confusion @ (won / (shares @ confusion)))
    return shares


def label_weights(labels: Indices, shares: Floats) -> Floats:
    """Weights that give each class its share. Their sum is Kish's effective number of labels."""
    weights = shares[labels] / np.bincount(labels)[labels]
    return weights * weights.sum() / (weights @ weights) if len(labels) else weights


def typical_gap(scores: Floats) -> float:
    """The mean lead of the best class over the second; 1 if there is none."""
    top_two = np.partition(scores, -2, axis=1)[:, -2:]
    return float(np.mean(top_two[:, 1] - top_two[:, 0])) or 1.0


def _mean_confidences(scores: Floats) -> tuple[Floats, Floats]:
    """Falling temperatures, and the mean confidence of the scores at each."""
    tried, some = typical_gap(scores) / _SHARPNESSES, _some(scores, scores.shape[1])
    lags = (some - some.max(axis=1, keepdims=True)).astype(float)
    return tried, np.array([np.mean(1 / np.exp(lags / t).sum(axis=1)) for t in tried])


def _some(values: Floats, n_classes: int) -> Floats:
    return drawn(values, max(_MAX_SCORES // n_classes, _MIN_ROWS))


def _log_likelihoods(
    scores: Floats,
    labels: Indices,
    temperatures: Floats,
    shares: Floats | None,
    label_noise: Floats | None = None,
) -> Floats:
    n_classes = scores.shape[1]
    scores, labels = _some(scores, n_classes), _some(labels, n_classes)
    counts = np.ones(len(labels)) if shares is None else label_weights(labels, shares)
    # Classes in rows make the sums contiguous.
    lags = np.ascontiguousarray((scores - scores.max(axis=1, keepdims=True)).T / temperatures[0])
    lags, columns = lags.astype(np.float32), np.arange(len(labels))
    best = scores.argmax(axis=1)

    def log_likelihood(cooling: float) -> float:
        weights = np.exp(np.maximum(lags * cooling, -80))  # Subnormal numbers are slow.
        totals = weights.sum(axis=0)
        chances = weights[labels, columns] / totals
        if label_noise is not None:
            # The noise would absorb the errors in the tail, so only the best class is judged.
            agreements = np.sum(weights * label_noise[:, best], axis=0) / totals
            chances = np.where(best == labels, agreements, 1 - agreements)
        return float(np.log(chances + _STRAY_SHARE / n_classes) @ counts)

    return np.array([log_likelihood(c) for c in (temperatures[0] / temperatures).tolist()])
