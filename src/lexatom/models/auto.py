"""The classifier that picks among the methods."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from lexatom import catalogue
from lexatom.graphs.copies import Copies, find_copies
from lexatom.models.base import Classifier
from lexatom.models.calibration import can_calibrate
from lexatom.models.chain import Chain
from lexatom.models.labels import UNLABELLED
from lexatom.models.parameters import check_choice
from lexatom.models.selection import paired_lead
from lexatom.types import Floats, Indices, Seed

_FEW_LABELS = 0.5  # The share of labelled samples below which the pool is worth more than them.
_MAX_COMPARED_SAMPLES = 20_000  # Past this, a second fit is a wait that users would notice.
_FEW_PER_CLASS = 8  # At five labels a class, JPDLLR won tests and then did worse on the rest.
_CLEAR_LEAD = 1.65  # Standard errors: a one-sided test at 5%.
_NEARLY_PERFECT = 0.99  # Held-out labels are too few to show a clear lead over this.


class _Trial(NamedTuple):
    """A fitted candidate, the rows that it learned, those that it tested, and which were right."""

    model: Any
    rows: Indices
    tested: Indices
    is_right: Floats

    def __str__(self) -> str:
        name, n_tested = type(self.model).__name__, len(self.tested)
        return f"{name} got {self.is_right.mean():.1%} of {n_tested:,} held-out labels right"


@dataclass(kw_only=True, eq=False, repr=False)
class AutoClassifier(Classifier):
    """Pick `DLDL` or `JPDLLR` from the data and by validation, in at most two fits.

    In `y`, -1, NaN, None and "" mark the samples that have no label. If most have none, DLDL is
    the favourite, and otherwise JPDL-LR. The other replaces it only if it is clearly better on
    the held-out labels that both fits provide anyway. Below eight labels a class, JPDL-LR is tried
    only on images.

    Parameters
    ----------
    image_shape : tuple of int, optional
        ``(height, width[, channels])``, if the samples are images.
    settings : {"default", "published"}, default="default"
        Whether the methods run at our defaults, or as in their papers.
    class_prior : dict, array-like or "uniform", optional
        The classes' shares of the training samples, as in `DLDL`, which is then the method.
    n_jobs : int, optional
        Threads; all cores by default.
    random_state : int, RandomState or None
        Passed to the methods.

    Attributes
    ----------
    estimator_ : classifier
        The fitted method.
    reason_ : str
        What was chosen, and why.
    validation_ : dict
        The held-out accuracy of each method that was fitted and could be tested.
    fitted_rows_ : ndarray
        The training samples that `estimator_` learned from.
    transduction_ : ndarray of shape (n_samples,)
        The label of each training sample; a given one is kept.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> few = np.where(np.arange(600) < 30, y[:600], -1)
    >>> type(AutoClassifier(random_state=0).fit(X[:600], few).estimator_).__name__
    'DLDL'
    """

    semi_supervised = True
    fetched_rows_ = None

    image_shape: tuple[int, ...] | None = None
    settings: Literal["default", "published"] = "default"
    class_prior: Any = None
    n_jobs: int | None = None
    random_state: Seed = None

    @classmethod
    def published(cls, **parameters: Any) -> Self:
        """Pick between the methods at their papers' settings."""
        return cls(settings="published", **parameters)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from raw samples X and their labels y; see `Classifier` for the other arguments."""
        check_choice("settings", self.settings, ("default", "published"))
        samples, labels, groups, weights, self.fetched_rows_ = self._check(
            X, y, groups, sample_weight
        )
        copies = find_copies(samples, labels, groups, image_shape=self.image_shape)
        names, grounds = self._plan(samples, labels)
        trials = [self._try(names[0], samples, labels, weights, copies)]
        excuse = self._why_not_compare(trials[0], names, len(samples))
        if not excuse:
            trials.append(self._try(names[1], samples, labels, weights, copies))
        is_beaten = not excuse and _is_clearly_better(
            trials[1], trials[0], _representative_weights(trials[0].model, labels)
        )
        best = trials[is_beaten]
        self.estimator_, self.fitted_rows_ = best.model, best.rows
        self.temperature_ = best.model.temperature_
        self.validation_ = {
            type(trial.model).__name__: float(trial.is_right.mean())
            for trial in trials
            if len(trial.tested)
        }
        self.reason_ = _reason(trials, best, grounds, excuse)
        self.transduction_ = self._transduce(samples, labels)
        return self

    def _plan(self, samples: Floats, labels: Indices) -> tuple[list[str], str]:
        """The methods that can take these samples, the favourite first, and why it is."""
        n_labelled = np.count_nonzero(labels != UNLABELLED)
        kind = "samples" if self.image_shape is None else "images"
        counts = f"{n_labelled:,} of {len(labels):,} {kind} have a label"
        if self.class_prior is not None:
            return ["DLDL"], "the classes' shares are given, and only DLDL uses them"
        if n_labelled < _FEW_LABELS * len(labels):
            return ["DLDL", "JPDLLR"], f"only {counts}, and DLDL learns from the rest too"
        return ["JPDLLR", "DLDL"], f"{counts}, and JPDLLR makes the most of labels"

    def _make(self, name: str) -> Any:
        kind = catalogue.resolve(name)  # Only the method in a model file has to be imported.
        make = kind.published if self.settings == "published" else kind
        model = make(
            image_shape=self.image_shape, n_jobs=self.n_jobs, random_state=self.random_state
        )
        return model.set_params(class_prior=self.class_prior) if name == "DLDL" else model

    def _try(
        self, name: str, samples: Floats, labels: Indices, weights: Floats | None, copies: Copies
    ) -> _Trial:
        model = self._make(name)
        rows = np.flatnonzero((labels != UNLABELLED) | model.semi_supervised)
        targets = self.classes_[labels[rows]]
        if np.any(labels[rows] == UNLABELLED):
            targets = targets.astype(object)
            targets[labels == UNLABELLED] = None
        X = samples if len(rows) == len(samples) else samples[rows]
        model.fit(X, targets, None if weights is None else weights[rows], groups=copies.among(rows))
        model.classes_ = self.classes_  # Going through None may have changed their dtype.
        n_tested = len(model.held_out_) * can_calibrate(*model.held_out_scores_.shape)
        tested, scores = rows[model.held_out_[:n_tested]], model.held_out_scores_[:n_tested]
        return _Trial(model, rows, tested, (scores.argmax(axis=1) == labels[tested]).astype(float))

    def _why_not_compare(self, favourite: _Trial, names: list[str], n_samples: int) -> str:
        if not len(favourite.tested):
            return "there are too few labels to test another method"
        if len(names) == 1:
            return "nothing else was tried"
        is_scarce = len(favourite.tested) < _FEW_PER_CLASS * len(self.classes_)
        if is_scarce and self.image_shape is None and names[1] == "JPDLLR":
            # DLDL weighs learners of the labels alone itself, and JPDLLR would be tuned on the
            # very labels that test it. Only images give it something more to work with.
            return "the labels are too few to test JPDLLR fairly"
        if favourite.is_right.mean() >= _NEARLY_PERFECT:
            return "that leaves no room for another method"
        # Without a pool, DLDL's held-out labels act as one, and promise more than queries get.
        if len(favourite.rows) == n_samples and names[1] == "DLDL":
            return "DLDL has no unlabelled samples to gain from"
        if n_samples > _MAX_COMPARED_SAMPLES and names[1] == "DLDL":
            return f"above {_MAX_COMPARED_SAMPLES:,} samples nothing else is tried"
        return ""

    def _transduce(self, samples: Floats, labels: Indices) -> Any:
        if self.estimator_.semi_supervised:
            return self.classes_[self.estimator_.label_distributions_.argmax(axis=1)]
        guesses = self.classes_[labels]
        if (is_open := labels == UNLABELLED).any():
            guesses[is_open] = self.estimator_.predict(samples[is_open])
        return guesses

    @property
    def chain_(self) -> Chain:  # type: ignore[override]
        return self.estimator_.chain_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.settings == "default"
        return tags


def _representative_weights(favourite: Any, labels: Indices) -> Floats:
    """A weight for each label, with which the labelled rows have the classes' shares of all rows.

    Five labels of each class would otherwise favour a method that gives up the dominant one.
    """
    counts = np.bincount(labels[labels != UNLABELLED])
    shares = favourite.class_prior_ if favourite.semi_supervised else counts
    return (shares / counts)[labels]


def _is_clearly_better(challenger: _Trial, favourite: _Trial, weights: Floats) -> bool:
    """Compare two weighted error rates, of which some or all of the tested samples are the same."""
    if not len(challenger.tested):
        return False
    tested = np.union1d(challenger.tested, favourite.tested)
    errors = np.full((2, len(tested)), np.nan)
    for error, trial in zip(errors, (favourite, challenger), strict=True):
        error[np.searchsorted(tested, trial.tested)] = 1 - trial.is_right
    plain, weighted = paired_lead(*errors), paired_lead(*(errors * weights[tested]))
    # Uneven weights leave few labels that count, so a large plain lead needs only their consent.
    return weighted > _CLEAR_LEAD or (weighted > 0 and plain > 2 * _CLEAR_LEAD)


def _reason(trials: list[_Trial], best: _Trial, grounds: str, excuse: str) -> str:
    name, evidence = type(best.model).__name__, [str(t) for t in trials if len(t.tested)]
    if best is not trials[0]:
        return f"Chose {name}, which is clearly better here: {'; '.join(evidence[::-1])}."
    details = "; ".join([*evidence, excuse or "the latter is not clearly better"])
    return f"Chose {name}: {grounds}. {details[0].upper()}{details[1:]}."
