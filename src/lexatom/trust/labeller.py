"""`Labeller`: from no labels to a labelled collection, with a bound on the wrong ones."""

from collections.abc import Iterable
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from lexatom.features.validation import check_training_samples
from lexatom.graphs.copies import first_equal
from lexatom.models.labels import MAX_CLASSES, UNLABELLED, as_label_array, is_unlabelled, one_kind
from lexatom.models.training_set import check_groups
from lexatom.runtime.threads import single_threaded_blas
from lexatom.trust.certificate import Certificate, Round, certify, draw_round, plan, spread_checks
from lexatom.trust.herding import herd
from lexatom.trust.labelling import Labelling, lead, review_labelling
from lexatom.trust.pool import Pool
from lexatom.trust.review import Review
from lexatom.types import Floats, Indices, Mask, Seed

# Chosen with benchmarks/effort.py, on seeds from 10. None of them bears on the guarantee.
_PICKING_SHARPNESS = 6.0  # Fixed, since early calibration is too noisy to pick by.
_CURIOSITY, _CURIOUS_ANSWERS = 0.05, 20  # Doubt that every row has, and the answers that halve it.
_NOVELTY_WEIGHT = 0.5
_SWITCHING_LEAD = 0.5  # In scores, whose best is 1 on average.
_SHARPENING = 1.2  # Labels that were picked for being hard make the confidences too low.


class Labeller:
    """Label a collection with as few answers as possible, and know when to stop.

    It asks first for typical and varied samples, then for those that teach most, and then for
    the likeliest mistakes. It needs no labels to start from, and no number of classes.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Raw samples, as for `DLDL`.
    y : array-like of shape (n_samples,), optional
        The labels so far; -1, NaN, None and "" mean none.
    max_error : float, optional
        With it, `ask` mixes in random checks, and stops once it can say with 95% confidence that
        at most this share of all rows has a wrong label. Answers are taken to be right.
    image_shape : tuple of int, optional
        ``(height, width[, channels])``, if the samples are images.
    random_state : int, RandomState or None
        Draws the checks, and the candidates from a large collection.
    groups : array-like of shape (n_samples,), optional
        What rows share, such as a patient. For the estimates, a group's labels are hidden together.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, truth = load_digits(return_X_y=True)
    >>> labeller = Labeller(X, max_error=0.05, random_state=0)
    >>> while len(rows := labeller.ask(50)):
    ...     labeller.tell(rows, truth[rows])
    >>> found = labeller.review()
    >>> print(np.mean(found.label != truth) < 0.05, np.mean(found.source == "given") < 0.25)
    True True
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        max_error: float | None = None,
        image_shape: tuple[int, ...] | None = None,
        random_state: Seed = None,
        *,
        groups: ArrayLike | None = None,
    ) -> None:
        check_max_error(max_error)
        self.max_error, self._rng = max_error, check_random_state(random_state)
        samples = np.asarray(check_training_samples(_Input(image_shape), X, allow_nan=True))
        self._answers: dict[int, Any] = {}
        self._is_presumed, self._is_skipped = np.zeros((2, len(samples)), bool)
        self._rounds: list[Round] = []
        if y is not None:
            self.tell(np.arange(len(samples)), y)
            self._is_skipped[:] = False
        groups = check_groups(groups, len(samples))
        self.pool = Pool(samples, self._encode()[1], groups, image_shape)

    def ask(self, n: int) -> Indices:
        """At most n rows that are worth a person's time.

        There are none once `max_error` is certified, or every row is answered or skipped. Checks
        that were asked for, and neither answered nor skipped, come back first.
        """
        if not isinstance(n, int | np.integer) or n < 1:
            raise ValueError(f"n must be a whole number of at least 1, not {n!r}.")
        while not self.is_certified:
            n_picks, n_checks = self._plan()
            n_wanted, checks = min(n, n_picks + ceil(n_checks)), self.waiting_checks[:n]
            if n_picks + len(checks) >= n_wanted:
                return np.r_[checks, self.pick(max(n_wanted, 1) - len(checks), checks)]
            self._draw(n_wanted - n_picks - len(checks))  # A draw of no row at all is evidence too.
        return np.empty(0, np.intp)

    def tell(self, rows: ArrayLike, labels: ArrayLike, *, seen: bool = True) -> None:
        """Take the labels of any rows, asked or not, in place of any that they had.

        A new name is a new class. -1, NaN, None or "" skips a row: it keeps any label, and is
        never asked again. Labels that were given in bulk, and not `seen` one by one, teach like any
        other. But the certificate does not take them to be right, so their rows may still be asked.
        """
        rows = self._check_rows(rows)
        labels = as_label_array(labels if np.ndim(labels) else [labels] * len(rows))
        if len(rows) != len(labels):
            raise ValueError(f"There are {len(rows):,} rows, but {len(labels):,} labels.")
        is_blank = is_unlabelled(labels)
        told = dict(zip(rows[~is_blank].tolist(), labels[~is_blank].tolist(), strict=True))
        classes = one_kind(np.array([*{*self._answers.values(), *told.values()}], object))
        if len(classes) > MAX_CLASSES:
            raise ValueError(f"That makes {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
        self._answers |= told
        self._is_presumed[rows[~is_blank]] = not seen
        self._is_skipped[rows[is_blank]] = True
        self._outdate()

    def forget(self, rows: ArrayLike) -> None:
        """Take back the answers and the skips of these rows."""
        rows = self._check_rows(rows)
        for row in rows.tolist():
            self._answers.pop(row, None)
        self._is_presumed[rows] = self._is_skipped[rows] = False
        self._outdate()

    def review(self) -> Review:
        """A `Review` of every row of X, with the labels that the certificate is about."""
        return review_labelling(self.labelling, self.pool, self.certificate)

    @property
    def error_bound(self) -> float:
        """With 95% confidence, at most this share of the labels is wrong, at every reading."""
        return self.certificate.most_wrong / len(self._is_skipped)

    @property
    def is_certified(self) -> bool:
        """Whether `error_bound` has come down to `max_error`."""
        return self.max_error is not None and self.certificate.most_wrong <= self._n_allowed

    @property
    def n_answers_left(self) -> int:
        """A rough forecast. Early on it is too high, since it does not count on learning."""
        if self.is_certified:
            return 0
        n_picks, n_checks = self._plan()
        return max(n_picks + ceil(n_checks), len(self.waiting_checks))

    @property
    def rounds(self) -> list[Round]:
        """The draws of checks so far. Whoever resumes the work puts them back."""
        return self._rounds

    @rounds.setter
    def rounds(self, rounds: list[Round]) -> None:
        self._rounds = rounds
        self._outdate()

    @cached_property
    def certificate(self) -> Certificate:
        """What the checks say of today's labels."""
        _, given, is_seen, labels, _ = self.labelling
        found = certify(self.rounds, labels, given, is_seen, self._is_skipped)
        if found.is_refuted:  # Start again.
            self._rounds = []
            return certify([], labels, given, is_seen, self._is_skipped)
        return found

    @property
    def waiting_checks(self) -> Indices:
        """The checks that have been drawn, and neither answered nor skipped."""
        checks = np.concatenate([np.empty(0, np.intp), *(drawn.checks for drawn in self.rounds)])
        return checks[self._is_open[checks] & (first_equal(checks) == np.arange(len(checks)))]

    @cached_property
    def labelling(self) -> Labelling:
        """All that follows from the answers so far."""
        classes, given = self._encode()
        with single_threaded_blas():  # The products are small.
            found = self.pool.assess(given, len(classes))
        labels = found.scores.argmax(axis=1) if len(classes) else given
        if self.rounds and len(classes):
            # A guess that changes loses its checks, so a slight lead is not enough to change it.
            held = self.rounds[-1].guesses_now(given)
            held = np.where((held >= 0) & (held < len(classes)), held, labels)
            labels = np.where(lead(found.scores, held) > -_SWITCHING_LEAD, held, labels)
        is_given = given != UNLABELLED
        labels = np.where(is_given, given, labels)
        return Labelling(classes, given, is_given & ~self._is_presumed, labels, found)

    @single_threaded_blas()
    def pick(self, n: int, taken: Iterable[int] = ()) -> Indices:
        """The n open rows that teach most, apart from those `taken`; one of any set of copies."""
        classes, _, _, labels, found = self.labelling
        samples = self.pool.samples
        rows = np.flatnonzero(self._is_open & ~np.isin(samples, samples[list(taken)]))
        if not found.is_inherited[rows].all():
            rows = rows[~found.is_inherited[rows]]
        if n < 1 or not len(rows):
            return rows[:0]
        rows = rows[np.unique(samples[rows], return_index=True)[1]]
        doubt = _NOVELTY_WEIGHT * found.novelty[rows]
        doubt += _CURIOSITY / (1 + len(self._answers) / _CURIOUS_ANSWERS)
        if len(classes):
            doubt += expit(-_PICKING_SHARPNESS * lead(found.scores[rows], labels[rows]))
        return rows[herd(self.pool.features, samples[rows], doubt, found.cover[rows], n, self._rng)]

    def _plan(self) -> tuple[int, float]:
        """How many picks, and then how many checks, seem to be left."""
        is_open = self._is_open
        if self.max_error is None or not self._answers or not is_open.any():
            return int(is_open.sum()), 0
        return plan(self.certificate, self._doubt()[is_open], self._n_allowed)

    def _draw(self, n_checks: int) -> None:
        _, given, _, labels, _ = self.labelling
        is_free = self._is_open
        is_free[self.waiting_checks] = False
        chances, rate = spread_checks(self._doubt(), is_free, n_checks)
        self._rounds = [*self._rounds, draw_round(labels, given, chances, rate, self._rng)]
        del self.certificate

    def _doubt(self) -> Floats:
        """The chance that each label is wrong, with Good and Turing's share for unseen classes."""
        _, given, _, labels, found = self.labelling
        n_lone = np.sum(np.bincount(given[given != UNLABELLED]) == 1)
        unseen = n_lone / len(self._answers)
        weights = found.probabilities**_SHARPENING
        is_right = weights[np.arange(len(labels)), labels] / weights.sum(axis=1)
        return (1 - is_right * (1 - unseen) * (1 - found.unnamed)).clip(0)

    def _outdate(self) -> None:
        for name in ("labelling", "certificate"):
            vars(self).pop(name, None)

    def _encode(self) -> tuple[NDArray[Any], Indices]:
        given = np.full(len(self._is_skipped), UNLABELLED)
        classes, indices = np.unique([*self._answers.values()], return_inverse=True)
        given[list(self._answers)] = indices
        return classes, given

    def _check_rows(self, rows: ArrayLike) -> Indices:
        rows, n_rows = np.ravel(rows), len(self._is_skipped)
        if len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows):
            raise ValueError(f"rows must be whole numbers from 0 to {n_rows - 1:,}.")
        return rows.astype(np.intp)

    @property
    def _is_open(self) -> Mask:
        return ~self.labelling.is_seen & ~self._is_skipped

    @property
    def _n_allowed(self) -> int:
        return int((self.max_error or 0) * len(self._is_skipped) + 1e-9)


class _Input(BaseEstimator):
    """What the estimators' checks of their input need to know."""

    def __init__(self, image_shape: tuple[int, ...] | None) -> None:
        self.image_shape = image_shape


def check_max_error(max_error: float | None) -> None:
    """Refuse what is not a share."""
    if max_error is not None and not 0 <= max_error < 1:
        raise ValueError(f"max_error must be at least 0 and below 1, not {max_error!r}.")
