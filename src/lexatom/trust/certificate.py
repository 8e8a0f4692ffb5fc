"""A bound on the number of wrong labels, from random checks.

In a *round*, the guesses are fixed, and then each unanswered row i is drawn for a check
independently, with a chance p_i above ``c = 1 - exp(-rate)``. Whatever the true labels are,

    the product, over the rows guessed wrongly, of  exp(rate) * (1 - c / p_i if drawn, else 1)

has expectation 1. Multiplied over the rounds it is a martingale, so by Ville's inequality it
*ever* reaches 1 / RISK with probability at most RISK. In logarithms: the *exposure* of all wrong
guesses, which is the sum of their rounds' rates, stays below ``log(1 / RISK)`` plus a *penalty*
``-log(1 - c / p_i)`` for each that a check caught. The bound is the greatest number of today's
labels that could be wrong within that allowance.

It holds at all times at once, for any model, and for any way of choosing rates and chances from
earlier answers. A guess that has just changed has no exposure, and so counts as wrong.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lexatom.models.labels import UNLABELLED
from lexatom.models.sampling import rank_in_class
from lexatom.types import Floats, Indices, Mask

RISK = 0.05

_ANCHORS_PER_CLASS = 9
# A row is drawn at the rate times (_LEAST_ODDS + sqrt(doubt / _DOUBT_SCALE)). The root minimises
# checks plus penalties to first order; the numbers were chosen with benchmarks/effort.py.
_LEAST_ODDS, _DOUBT_SCALE = 1.05, 0.012
_MAX_CHANCE = 0.9


@dataclass(frozen=True, eq=False)
class Round:
    """One draw of checks, and the guesses that were fixed before it.

    A class is known by a few of its answered rows, the anchors, and not by its name. So the
    round stays valid when classes are renamed or merged.
    """

    rate: float
    #: For each row; `UNLABELLED` if it could not be drawn.
    guesses: NDArray[np.int16]
    anchors: Indices
    anchor_classes: Indices
    checks: Indices
    penalties: Floats
    #: The penalties of checks whose rows have left the collection.
    forfeit: float = 0.0

    def guesses_now(self, given: Indices) -> Indices:
        """The guesses in the classes of `given`. A class that is gone comes after those."""
        n_then = max(self.guesses.max(), self.anchor_classes.max(initial=0)) + 1
        votes = np.zeros((n_then, given.max() + 2))
        np.add.at(votes, (self.anchor_classes, given[self.anchors]), 1)
        votes[:, UNLABELLED] = 0.5
        return np.r_[votes.argmax(axis=1), UNLABELLED][self.guesses]

    def moved(self, places: Indices, n_rows: int) -> "Round":
        """For a collection of `n_rows`, in which row i is now at ``places[i]``, or -1 if gone."""
        guesses = np.full(n_rows, UNLABELLED, np.int16)
        guesses[places[places >= 0]] = self.guesses[places >= 0]
        anchors, checks = places[self.anchors], places[self.checks]
        return Round(
            self.rate,
            guesses,
            anchors[anchors >= 0],
            self.anchor_classes[anchors >= 0],
            checks[checks >= 0],
            self.penalties[checks >= 0],
            self.forfeit + float(self.penalties[checks < 0].sum()),
        )


@dataclass(frozen=True, eq=False)
class Certificate:
    """What the checks say of one set of labels."""

    #: The exposure that is left for wrong labels.
    allowance: float
    #: For each unanswered row, in rising order: the least exposure that its being wrong adds.
    prices: Floats
    n_checks: int
    #: Checks that showed a wrong guess, or were skipped.
    n_caught: int

    @property
    def most_wrong(self) -> int:
        """The upper confidence bound on the number of wrong labels."""
        return int(np.flatnonzero(np.cumsum(self.prices) < self.allowance).max(initial=-1)) + 1

    @property
    def is_refuted(self) -> bool:
        """Whether the answers contradict the checks, as when a class has been split since."""
        return bool(self.prices.clip(max=0).sum() >= self.allowance)

    def statement(self, n_rows: int) -> str:
        """The claim in words. The share is rounded up."""
        share = -(-1000 * self.most_wrong // n_rows) / 1000
        return (
            f"With {1 - RISK:.0%} confidence, at most {share:.1%} of all {n_rows:,} labels are "
            f"wrong, by {self.n_checks:,} random checks."
        )

    def shortfall(self, n_allowed: int) -> float:
        """The exposure that it still takes to rule out more than so many wrong labels."""
        return self.allowance - float(self.prices[: n_allowed + 1].sum())


def certify(
    rounds: list[Round], labels: Indices, given: Indices, is_seen: Mask, is_skipped: Mask
) -> Certificate:
    """The certificate of `labels`, which are true where `is_seen`. `given` names the classes.

    A round counts once all its checks are settled, and a skipped check counts as a wrong guess,
    so choosing which checks to answer cannot help.
    """
    agreeing, differing = np.zeros((2, len(labels)))
    allowance, n_checks, n_caught = -np.log(RISK), 0, 0
    for drawn in rounds:
        if not (is_seen | is_skipped)[drawn.checks].all():
            break
        guesses = drawn.guesses_now(given)
        was_exposed, agrees = guesses != UNLABELLED, guesses == labels
        agreeing += drawn.rate * (was_exposed & agrees)
        differing += drawn.rate * (was_exposed & ~agrees)
        is_caught = ~(agrees & is_seen)[drawn.checks]
        allowance += drawn.forfeit + drawn.penalties[is_caught].sum()
        n_checks, n_caught = n_checks + len(is_caught), n_caught + int(is_caught.sum())
    # If a label is right, the guesses that differed were wrong. If not, those that agreed were.
    prices = np.sort((agreeing - differing)[~is_seen])
    return Certificate(float(allowance - differing.sum()), prices, n_checks, n_caught)


def draw_round(
    guesses: Indices, given: Indices, chances: Floats, rate: float, rng: np.random.RandomState
) -> Round:
    """Draw each row with its chance, which must exceed `rate`; or be 0, to leave the row out."""
    checks = rng.permutation(np.flatnonzero(rng.random_sample(len(chances)) < chances))
    answered = np.flatnonzero(given != UNLABELLED)
    anchors = answered[rank_in_class(given[answered]) < _ANCHORS_PER_CLASS]
    exposed = np.where(chances > 0, guesses, UNLABELLED).astype(np.int16)
    penalties = -np.log1p(np.expm1(-rate) / chances[checks])
    return Round(rate, exposed, anchors, given[anchors], checks, penalties)


def spread_checks(doubt: Floats, is_open: Mask, n_checks: float) -> tuple[Floats, float]:
    """Each row's chance, and the rate, for a round of about so many checks."""
    odds = _odds(doubt) * is_open
    rate = min(n_checks / odds.sum(), _MAX_CHANCE / _LEAST_ODDS)
    return np.minimum(rate * odds, _MAX_CHANCE), float(rate)


def plan(certificate: Certificate, doubt: Floats, n_allowed: int) -> tuple[int, float]:
    """The cheapest way to the certificate: so many of the likeliest mistakes, then so many checks.

    `doubt` is the chance that each open row is wrong. If it is off, only time is lost.
    """
    doubt = -np.sort(-doubt).astype(float)
    odds = _odds(doubt)

    def after_each(values: Floats) -> Floats:
        return np.r_[np.cumsum(values[::-1])[::-1], 0]

    # For each unit of rate: the exposure gained, less the penalties of the mistakes still left.
    n_skipped = len(certificate.prices) - len(doubt)
    gains = n_allowed + 1 - n_skipped - after_each(doubt * -odds * np.log1p(-1 / odds))
    # A mistake that is found no longer uses up the exposure that it has had.
    credits = np.median(certificate.prices) * np.r_[0, np.cumsum(doubt)]
    rates = np.maximum(certificate.shortfall(n_allowed) - credits, 0) / np.maximum(gains, 1e-9)
    n_checks = rates * after_each(odds)
    # From there on so few are left that all may be wrong.
    n_checks[max(len(certificate.prices) - n_allowed, 0) :] = 0
    n_picks = int(np.argmin(np.arange(len(gains)) + n_checks))
    return n_picks, float(n_checks[n_picks])


def _odds(doubt: Floats) -> Floats:
    return _LEAST_ODDS + np.sqrt(doubt / _DOUBT_SCALE)
