"""The classes' shares of a pool: how they are estimated, and how scores are held to them."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logit, softmax, xlogy

from lexatom.types import Floats, Indices

#: Of the Dirichlet prior, all equally likely: from one class holding nearly all, to even shares.
_CONCENTRATIONS = np.geomspace(0.3, 1000, 10)
_GRID_STEP = 0.06  # In logits; fine enough for the narrowest prior.
_PSEUDO_COUNT = 0.1  # Times an even share. It keeps the log of a class that wins no row finite.
_HIDDEN_SHARE = 0.2  # Of the labels, in a fold.
_DEGREES_OF_FREEDOM = 4
_NEWTON_STEPS = _BALANCING_STEPS = 10
# These were chosen on UC Merced, RSSCN7 and the development half of the breadth benchmark.
_JACKKNIFE_SHARE, _LEAST_COUNT_NOISE = 0.25, 0.1
_UNTESTED_RECALL, _UNTESTED_VARIANCE = 0.6, 0.5
_FIRMNESS, _DOUBTFUL = (0.1, 0.9), 0.28


class Shares(NamedTuple):
    """Shares of the unlabelled rows, and the uncertainty of their logs: 0 if a user gave them."""

    values: Floats
    deviation: float

    @property
    def certainty(self) -> float:
        """From 0, for a rough guess, to 1."""
        return float(np.exp(-((self.deviation / _DOUBTFUL) ** 2)))

    def offsets(self, probabilities: Floats) -> Floats:
        """What to add to each class's logit to bring these rows near the shares.

        This is Sinkhorn's scaling with a soft constraint: it goes only part of the way unless the
        shares are known, so that gaps in the pool can overrule them.
        """
        firmness = float(np.interp(self.certainty, (0, 1), _FIRMNESS)) if self.deviation else 1.0
        # The shares of a handful of rows are mostly chance.
        firmness *= len(probabilities) / (len(probabilities) + len(self.values))
        shares = self.values.astype(probabilities.dtype)
        probabilities, factors = probabilities + np.float32(1e-12), np.ones_like(shares)
        for _ in range(_BALANCING_STEPS if len(probabilities) else 0):
            factors = (shares / (1 / (probabilities @ factors) @ probabilities)) ** firmness
            factors = np.maximum(factors / factors.max(), 1e-6)
        return np.log(factors) - np.log(factors).mean()


def known_shares(prior: Floats, label_counts: Indices, n_rows: int) -> Shares:
    """What is left of a user's shares of all the rows, once the labelled ones are taken out."""
    left = _left_over(prior[:, None], label_counts, n_rows)[:, 0]
    return Shares(left / left.sum(), 0.0)


def _left_over(shares: Floats, label_counts: Indices, n_rows: int) -> Floats:
    """From shares of the pool to those of its unlabelled rows, if need be of its hidden ones."""
    n_labels = label_counts.sum()
    left = np.maximum(shares * n_rows - label_counts[:, None], 0)
    n_hidden = _HIDDEN_SHARE * n_labels
    return np.minimum((left + n_hidden * shares) / (n_rows - n_labels + n_hidden), 1 - 1e-3)


def estimate_shares(
    wins: Indices, recall: float | None, label_counts: Indices, n_rows: int
) -> Shares:
    """The posterior of the shares, from a classifier's counts and from the counts of the labels.

    A class of share p wins ``recall p + (1 - recall) (1 - p) / (n_classes - 1)`` of the rows, give
    or take the jackknife's noise (the adjusted count of Forman, 2008). The labels were either drawn
    blindly, and then follow the shares, or chosen. The evidence weighs these two cases, and priors
    from very uneven to even shares.

    Parameters
    ----------
    wins : ndarray of shape (n_folds, n_classes)
        How many unlabelled rows each class wins, while each fold of the labels is hidden.
    recall : float or None
        The mean over the classes, on the hidden labels; None if none could be hidden.
    label_counts : ndarray of shape (n_classes,)
    n_rows : int
        The size of the pool, of which `wins` may count a sample.
    """
    n_classes, n_labels = len(label_counts), label_counts.sum()
    grid = expit(np.arange(logit(0.01 / n_classes), 5, _GRID_STEP))
    # The priors are for the whole pool, and the counts for what its labels leave of it.
    unlabelled = _left_over(grid, label_counts, n_rows)
    fit = _count_likelihood(wins, recall, label_counts, unlabelled)
    # No class is smaller than its labels, as nearly as the grid can tell.
    fit -= (np.log(label_counts[:, None] / n_rows / grid).clip(min=0) / _GRID_STEP) ** 2 / 2
    # A multinomial is a product of Poisson distributions, given their total.
    drawn = xlogy(label_counts[:, None], n_labels * grid) - n_labels * grid
    drawn += (np.log(2 * np.pi * n_labels) / 2 / n_classes - gammaln(label_counts + 1))[:, None]
    chosen = _chosen_counts_likelihood(label_counts) / n_classes
    evidence, marginals = _dirichlet_posterior(np.stack([fit + drawn, fit + chosen]), grid)
    posterior = np.tensordot(softmax(evidence), marginals, 2)
    logs = np.sum(posterior * np.log(unlabelled), axis=1)
    deviations = np.sqrt(np.sum(posterior * (np.log(unlabelled) - logs[:, None]) ** 2, axis=1))
    deviation = float(deviations.mean())
    # Guesses from one label a class are too poor to be left to find the shares by themselves.
    return Shares(softmax(logs), min(deviation, _DOUBTFUL) if recall is None else deviation)


def _count_likelihood(
    wins: Indices, recall: float | None, label_counts: Indices, grid: Floats
) -> Floats:
    """For each class and each share on the grid, the log-likelihood of its count: a Student's t."""
    (n_folds, n_classes), n_rows = wins.shape, max(wins[0].sum(), 1)
    logs = np.log(wins / n_rows + _PSEUDO_COUNT / n_classes)
    observed = np.exp(logs.mean(axis=0))[:, None]
    variances = _JACKKNIFE_SHARE * (n_folds - 1) * logs.var(axis=0)
    if recall is None:
        recall, variances = _UNTESTED_RECALL, np.full(n_classes, _UNTESTED_VARIANCE)
    recall = max(recall, 1 / n_classes + 0.1)
    expected = recall * grid + (1 - recall) * (1 - grid) / (n_classes - 1)
    expected += _PSEUDO_COUNT / n_classes

    def shape(share: Floats) -> Floats:
        """How a log count's variance follows its share and labels, so that classes can pool it."""
        return (
            (1 + _PSEUDO_COUNT - share) ** 2
            / share
            * np.median(label_counts)
            / label_counts[:, None]
        )

    level = np.mean(variances[:, None] / shape(observed)) + _LEAST_COUNT_NOISE**2 / n_classes
    misses = np.log(observed / expected) ** 2 / (level + 1 / n_rows)
    misses /= shape(np.sqrt(observed * expected))
    # The counts have a fixed sum, so one of them is no news.
    weight = (_DEGREES_OF_FREEDOM + 1) / 2 * (n_classes - 1) / n_classes * wins.any()
    return -weight * np.log1p(misses / _DEGREES_OF_FREEDOM)


def _chosen_counts_likelihood(counts: Indices) -> float:
    """The log-probability of label counts that a person chose: nearly all equal, or anything."""
    mean = counts.mean() + 0.01
    anything = (counts - 1) * np.log1p(-1 / mean) - np.log(mean)  # Geometric.
    equal = np.log(0.9 * (counts == np.median(counts)) + 0.1 * np.exp(anything) + 1e-300)
    return float(np.logaddexp(equal.sum() - np.log(mean), anything.sum() - 1))


def _dirichlet_posterior(likelihoods: Floats, grid: Floats) -> tuple[Floats, Floats]:
    """The log-evidence, and each class's posterior on the grid, for each likelihood and prior.

    Dirichlet shares are independent gamma variables whose sum is 1. The saddle-point method imposes
    that sum: it tilts every class by ``exp(-rate share)`` until their means add up to 1.
    """
    n_classes, alphas = likelihoods.shape[1], _CONCENTRATIONS[:, None]
    priors = alphas * np.log(grid) + np.log((1 - grid) * _GRID_STEP)
    joint = likelihoods[None] + priors[:, None, None]
    rates, steps = np.tile(alphas * n_classes, len(likelihoods)), 0.0
    for _ in range(_NEWTON_STEPS):
        rates = rates + steps
        tilted = joint - rates[..., None, None] * grid
        peaks = tilted.max(axis=-1)
        masses = np.exp(tilted - peaks[..., None])
        totals = masses.sum(axis=-1)
        means = masses @ grid / totals
        variance = np.sum(masses @ grid**2 / totals - means**2, axis=-1) + 1e-4 / n_classes
        limits = np.abs(rates) + 2
        steps = np.clip((means.sum(axis=-1) - 1) / variance, -limits / 2 - 1, limits)
    evidence = np.sum(peaks + np.log(totals), axis=-1) + rates - np.log(variance) / 2
    evidence += gammaln(alphas * n_classes) - n_classes * gammaln(alphas)
    return evidence, masses / totals[..., None]
