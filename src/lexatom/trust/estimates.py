"""Accuracy, precision and recall with intervals: counted from labels, or inferred without them."""

from math import isnan
from typing import Any, NamedTuple

import numpy as np

from lexatom.models.calibration import label_weights, predicted_shares
from lexatom.solvers.rows import drawn
from lexatom.types import Floats, Indices

_Z, _ONE_IN_FIVE = 1.96, 0.84  # Quantiles of the normal distribution.
_MAX_LISTED = 12

# What calibrated probabilities are worth beside the held-out labels, in labels: overall, and within
# a class. And how many unlabelled samples may speak of the class shares for each held-out label:
# the usual reading first, and then two that an interval must span. All were chosen on eleven sets
# of images, text and tables, so that about 95% of the intervals held the truth.
_PRIOR_LABELS, _RECALL_PRIOR, _PRECISION_PRIOR = 10, 5, 10
_MOST_LABELS = 200  # A model that is short of a fold differs from the whole by a few points.
_READINGS = (2, 0, 30)
_STRATA = (0.1, 0.3)  # Quantiles of the confidence. `suggest` picks mostly below the second.
_EM_ROUNDS, _MAX_EM_ROWS = 40, 2048


class Estimate(NamedTuple):
    """A share of right labels, its 95% interval, and what it rests on."""

    value: float
    low: float
    high: float
    basis: str

    def __str__(self) -> str:
        if isnan(self.value):
            return f"unknown, {self.basis}"
        return f"{self.value:.1%} (95% interval {self.low:.1%} to {self.high:.1%}), {self.basis}"

    @property
    def brief(self) -> str:
        """The value and the interval, for a table."""
        if isnan(self.value):
            return "unknown"
        return f"{self.value:.0%} ({100 * self.low:.0f} to {100 * self.high:.0f})"


class Estimates(NamedTuple):
    """The accuracy, and each class's precision and recall."""

    accuracy: Estimate
    precision: list[Estimate]
    recall: list[Estimate]


class Evidence(NamedTuple):
    """Labels that were held out, and their out-of-sample probabilities."""

    truth: Indices
    probabilities: Floats
    #: The class shares that the model's probabilities take for granted.
    shares: Floats
    #: What one of them is worth, beside one that was drawn at random.
    worth: float


class Strangers(NamedTuple):
    """Each sample's chance of being in no known class, and how far the mean of that may be off."""

    chances: Floats
    fewer: float
    more: float


def unknown(n_classes: int, reason: str) -> Estimates:
    """Where nothing can be said."""
    nothing = Estimate(np.nan, 0.0, 1.0, reason)
    return Estimates(nothing, [nothing] * n_classes, [nothing] * n_classes)


def counted(n_right: int, n_tested: int, what: str) -> Estimate:
    """From checking each of a random sample."""
    share = n_right / n_tested
    low, high = wilson_interval(share, n_tested)
    return Estimate(share, float(low), float(high), f"from {n_tested:,} {what}")


def count(
    truth: Indices,
    predicted: Indices,
    n_classes: int,
    groups: Indices,
    what: str,
    weights: Floats | None = None,
) -> Estimates:
    """From samples whose class is known. `truth` is negative for one that the model lacks."""
    weights = np.ones(len(truth)) if weights is None else weights
    is_right, basis = truth == predicted, f"from {len(truth):,} {what}"

    def shares(classes: Indices, n_most: int) -> list[Estimate]:
        kept = classes >= 0
        found = _shares(is_right[kept], weights[kept], groups[kept], classes[kept], n_most)
        return _listed((found[0], *wilson_interval(*found)), basis)

    (accuracy,) = shares(np.zeros_like(truth), 1)
    return Estimates(accuracy, shares(predicted, n_classes), shares(truth, n_classes))


def infer(probabilities: Floats, strangers: Strangers, evidence: Evidence) -> Estimates:
    """From the calibrated probabilities of samples without labels. A stranger counts as wrong."""
    n_tested = len(evidence.truth)
    basis = f"from confidences calibrated on {n_tested:,} held-out labels"
    if not n_tested:
        basis = "a rough guess, as it takes two labels per class to test any"
    is_known = 1 - strangers.chances + 1e-9
    odds = [share_odds(probabilities, evidence, reading) for reading in _READINGS]
    readings = np.array([_per_class(probabilities, is_known, evidence, each) for each in odds])
    values, lows, highs = readings.transpose(2, 0, 1, 3)
    lows, highs = lows.min(axis=0) - strangers.more, highs.max(axis=0) + strangers.fewer
    per_class = zip(values[0], lows.clip(0), highs.clip(max=1), strict=True)

    confidences = [reweighted_confidence(probabilities, each) for each in odds]
    shares, known = np.average(confidences, axis=1, weights=is_known), is_known.mean()
    prior = _PRIOR_LABELS if n_tested else _PRIOR_LABELS / 3
    n_labels = label_weights(evidence.truth, predicted_shares(probabilities)).sum()
    worth = 1 / (1 / (evidence.worth * (n_labels + prior)) + 1 / _MOST_LABELS)
    lows, highs = _interval(shares, worth, len(probabilities))
    share, low, high = shares[0], lows.min(), highs.max()
    # Doubt about the strangers runs both ways, and adds to the rest in quadrature.
    below = np.hypot((share - low) * known, share * strangers.more)
    above = np.hypot((high - share) * known, strangers.fewer)
    overall = np.clip(share * known + np.array([[0], [-below], [above]]), 0, 1)
    return Estimates(_listed(overall, basis)[0], *(_listed(each, basis) for each in per_class))


def share_odds(probabilities: Floats, evidence: Evidence, reading: int = _READINGS[0]) -> Floats:
    """How many times as common each class is among these samples as the model takes for granted.

    It is the EM of Saerens, Latinne and Decaestecker (2002), with a prior of one label per class.
    Calibration is only as good as the held-out labels, so the samples count as `reading` for each.
    """
    some, usual = drawn(probabilities, _MAX_EM_ROWS).astype(float), evidence.shares
    weight, odds = min(reading * len(evidence.truth), len(probabilities)), np.ones(len(usual))
    for _ in range(_EM_ROUNDS):
        found = odds * (1 / (some @ odds) @ some) / len(some)
        odds = (weight * found / usual + len(usual)) / (weight + len(usual))
    return odds


def reweighted_confidence(probabilities: Floats, odds: Floats) -> Floats:
    """The chance of each row's best class, once the classes are `odds` times as common."""
    return probabilities.max(axis=1) * odds[probabilities.argmax(axis=1)] / (probabilities @ odds)


def _per_class(probabilities: Floats, is_known: Floats, evidence: Evidence, odds: Floats) -> Floats:
    """Precision and recall, each as values, lows and highs.

    Each starts from what the probabilities imply, and moves towards what the held-out labels show.
    Its interval also spans that of the labels alone.
    """
    n_classes, predicted = len(odds), probabilities.argmax(axis=1)
    hits = np.bincount(predicted, is_known * reweighted_confidence(probabilities, odds), n_classes)
    counts = np.bincount(predicted, minlength=n_classes)
    sizes = odds * (is_known / (probabilities @ odds) @ probabilities)
    truth, guesses = evidence.truth, evidence.probabilities.argmax(axis=1)
    # Each label stands for as many samples as its class has for each of its labels.
    weights = (odds * evidence.shares)[truth] / np.bincount(truth, minlength=n_classes)[truth]
    weights *= _stratum_weights(
        probabilities.max(axis=1), evidence.probabilities.max(axis=1), weights
    )
    each, is_right = np.arange(len(truth)), truth == guesses
    errors = is_right - reweighted_confidence(evidence.probabilities, odds)
    error, n_guessed = np.nan_to_num(_shares(errors, weights, each, guesses, n_classes))
    found, n_labels = np.nan_to_num(_shares(is_right, weights, each, truth, n_classes))
    results = []
    with np.errstate(invalid="ignore", divide="ignore"):
        for implied, shown, n, size, prior in (
            (hits / counts, hits / counts + error, n_guessed, counts, _PRECISION_PRIOR),
            (hits / sizes, found, n_labels, sizes, _RECALL_PRIOR),
        ):
            value = np.clip((prior * implied + n * shown) / (prior + n), 0, 1)
            both = np.array([value, np.where(n > 0, shown.clip(0, 1), value)])
            lows, highs = _interval(both, evidence.worth * (n + 1), size)
            results.append((value, lows.min(axis=0), highs.max(axis=0)))
    return np.array(results)


def _stratum_weights(confidence: Floats, tested: Floats, weights: Floats) -> Floats:
    """Factors that make doubtful labels count less, if more were picked than is their share."""
    if not len(tested):
        return np.ones(0)
    strata = np.searchsorted(np.quantile(confidence, _STRATA), tested)
    wanted = np.diff(_STRATA, prepend=0, append=1)
    found = np.bincount(strata, weights, len(wanted)) / weights.sum()
    return ((wanted + 1 / len(tested)) / (found + 1 / len(tested)))[strata]


def _interval(share: Any, n_labels: Any, n_samples: Any) -> tuple[Any, Any]:
    """For the share among some samples, of which other labels tell.

    Less than one expected miss does not rule out that there is none; nor does less than one hit.
    """
    n = 1 / (1 / n_labels + 1 / np.maximum(n_samples, 1))
    (low, high), least = wilson_interval(share, n), np.minimum(1 / n, 0.5)
    return np.where(share < least, 0, low), np.where(1 - share < least, 1, high)


def is_at_chance(evidence: Evidence) -> bool:
    """Whether labels drawn blindly would score as high as the held-out ones one time in five."""
    probabilities, n_tested = evidence.probabilities, len(evidence.truth)
    score = probabilities[np.arange(n_tested), evidence.truth].sum()
    blind, spread = n_tested / probabilities.shape[1], np.sqrt(probabilities.var(axis=1).sum())
    return n_tested > 0 and bool(score <= blind + _ONE_IN_FIVE * spread + 1e-6)


def class_lines(precision: dict[Any, Estimate], recall: dict[Any, Estimate]) -> list[str]:
    """A table of the classes, or of the weakest if there are many. Empty if nothing is known."""
    known = [name for name in recall if not isnan(recall[name].value)]
    weakest = sorted(known, key=lambda name: np.fmin(precision[name].value, recall[name].value))
    shown = set(weakest[:_MAX_LISTED])
    title = "class" if len(shown) == len(known) else f"the weakest of {len(known):,} classes"
    rows = [(title, "precision", "recall")]
    rows += [(str(c), precision[c].brief, recall[c].brief) for c in known if c in shown]
    width = max(len(row[0]) for row in rows)
    return [f"  {name:{width}}  {left:17} {right}" for name, left, right in rows] if known else []


def wilson_interval(share: Any, n: Any) -> tuple[Any, Any]:
    """The 95% interval of a share that was found in `n` trials; or of each of an array of them."""
    n = np.maximum(n, 1e-9)
    centre, scale = share + _Z**2 / (2 * n), 1 + _Z**2 / n
    reach = _Z * np.sqrt(np.maximum(share * (1 - share), 0) / n + (_Z / (2 * n)) ** 2)
    return np.fmax((centre - reach) / scale, 0), np.fmin((centre + reach) / scale, 1)


def _shares(
    values: Floats, weights: Floats, groups: Indices, classes: Indices, n_classes: int
) -> tuple[Floats, Floats]:
    """Each class's weighted mean of some values, and how many samples that is worth.

    Uneven weights lower that number as Kish found, and so do errors that go together in a group.
    """
    totals = np.bincount(classes, weights, n_classes)
    cells, members = np.unique(groups * n_classes + classes, return_inverse=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.bincount(classes, weights * values, n_classes) / totals
        errors = weights * (values - means[classes])
        together = np.bincount(cells % n_classes, np.bincount(members, errors) ** 2, n_classes)
        inflation = np.fmax(together / np.bincount(classes, errors**2, n_classes), 1)
        sizes = totals**2 / np.bincount(classes, weights**2, n_classes) / inflation
    return means, np.nan_to_num(sizes)


def _listed(columns: Any, basis: str) -> list[Estimate]:
    """From the values, the lows and the highs."""
    return [
        Estimate(value, low, high, basis) for value, low, high in np.column_stack(columns).tolist()
    ]
