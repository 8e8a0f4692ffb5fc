"""DLDL's label block around any classifier."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import Tags, get_tags

from lexatom.models.calibration import fit_temperature, softmax
from lexatom.models.chain import Chain
from lexatom.models.dldl.ensemble import Ensemble, FirstGuess
from lexatom.models.dldl.pool import Pool
from lexatom.models.dldl.space import learn_space
from lexatom.models.dldl.transductive import (
    TransductiveClassifier,
    calibrate_pool,
    check_prior,
    check_size,
)
from lexatom.models.labels import UNLABELLED, one_hot
from lexatom.models.record import record_training
from lexatom.models.sampling import choose_sample, hiding_folds
from lexatom.runtime.progress import track
from lexatom.runtime.state import stored
from lexatom.runtime.threads import default_jobs
from lexatom.types import Floats, Indices

_N_FOLDS = 3
_LEAST_PROBABILITY = 1e-9


@stored
class EstimatorRule:
    """Scores by any fitted classifier, whose labels are the indices of the classes."""

    estimator: Any

    def scores(self, samples: Floats) -> Floats:
        return _class_scores(self.estimator, samples)


@dataclass(eq=False, repr=False)
class DynamicLabels(MetaEstimatorMixin, TransductiveClassifier):
    """Let any classifier learn from unlabelled samples too, through DLDL's dynamic labels.

    In `y`, -1, NaN, None and "" mark the samples that have no label. The label block guesses their
    labels over the hypergraph. In each round the classifier learns those guesses fold by fold, and
    what it predicts for the samples it did not see goes back into the block. At the end it is
    fitted to the given and the guessed labels, and it alone answers queries.

    Parameters
    ----------
    estimator : classifier
        It sees the raw samples. If it has an `image_shape`, the hypergraph uses that too.
    class_prior, n_neighbors
        As in `DLDL`.
    n_sampled : int or None, default=4096
        Most samples that `estimator` is fitted to, unless more than that have a label.
    max_iter : int, default=1
        Rounds, each of three fits.
    n_jobs : int, optional
        Threads for the hypergraph; all cores by default.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone. Its labels are indices into `classes_`.
    transduction_, label_distributions_, class_prior_ : ndarray
        As in `DLDL`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> X, y = load_digits(return_X_y=True)
    >>> few = np.where(np.arange(600) < 30, y[:600], -1)
    >>> DynamicLabels(SVC()).fit(X[:600], few).score(X[600:], y[600:]) > 0.8
    True
    """

    estimator: Any
    _: KW_ONLY
    class_prior: Any = None
    n_neighbors: int = 8
    n_sampled: int | None = 4096
    max_iter: int = 1
    n_jobs: int | None = None

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        """That of `estimator`."""
        return getattr(self.estimator, "image_shape", None)

    @property
    def estimator_(self) -> Any:
        return cast(EstimatorRule, self.chain_.rule).estimator

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Learn from raw samples X of shape (n_samples, n_features) and their few labels y."""
        training = self._read(X, y, groups)
        samples, labels = training.samples, training.labels
        if not (isinstance(self.estimator, BaseEstimator) and is_classifier(self.estimator)):
            raise ValueError(f"estimator must be a classifier, not {self.estimator!r}.")
        check_size(len(labels), len(self.classes_))
        prior = check_prior(self.class_prior, self.classes_)
        sample = choose_sample(labels, self.n_sampled or len(labels))
        taught = np.union1d(sample, np.flatnonzero(labels != UNLABELLED))
        with default_jobs(self.n_jobs):
            space = learn_space(samples, labels, image_shape=self.image_shape, n_jobs=self.n_jobs)
            pool = Pool(space, self.n_neighbors, len(self.classes_))
            self.locality_ = space.locality
            first = FirstGuess(pool, labels, training.groups, sample, prior, _N_FOLDS)
            ensemble, self.n_iter_ = Ensemble(pool, first, first.sampled_pool.codes), self.max_iter
            if np.any(labels == UNLABELLED):
                for _ in track(range(self.max_iter), "Teaching the classifier"):
                    ensemble.consult(*self._beliefs(samples, ensemble.guesses()[0], taught))
            outcome = ensemble.outcome()
            tested = self._test(samples[sample], first, ensemble.guesses()[1])
        probabilities, _ = calibrate_pool(outcome, labels, training.groups)
        final = self._taught(samples, probabilities.argmax(axis=1), taught)
        self.chain_ = Chain({}, {}, EstimatorRule(final))
        self._calibrate(
            record_training(
                training,
                samples,
                *tested,
                pool_probabilities=probabilities,
                comparison=space.stages,
            )
        )
        return self

    def _taught(self, X: Floats, guesses: Indices, chosen: Indices) -> Any:
        return clone(self.estimator).fit(X[chosen], guesses[chosen])

    def _beliefs(self, X: Floats, guesses: Indices, taught: Indices) -> tuple[Indices, Floats]:
        """Samples, and their probabilities from classifiers that learned the other guesses."""
        folds = hiding_folds(guesses[taught], _N_FOLDS)
        tested = taught[np.concatenate([fold for fold, _ in folds])]
        scores = np.vstack(
            [
                _class_scores(self._taught(X, guesses, taught[~is_hidden]), X[taught[fold]])
                for fold, is_hidden in folds
            ]
        )
        return tested, softmax(scores, fit_temperature(scores, guesses[tested]))

    def _test(self, X: Floats, first: FirstGuess, blind: list[Indices]) -> tuple[Indices, Floats]:
        """Score labelled samples by classifiers that saw neither them nor what their labels did."""
        scores = []
        for place in track(range(len(blind)), "Calibrating"):
            fold, is_hidden = first.folds[place]
            model = self._taught(X, blind[place], np.flatnonzero(~is_hidden))
            scores.append(_class_scores(model, X[fold]))
        return first.sample[np.concatenate([fold for fold, _ in first.folds])], np.vstack(scores)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator):
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags


def _class_scores(model: Any, X: Floats) -> Floats:
    """A column for each class, from the most telling method that the classifier has."""
    n_classes = len(model.classes_)
    if hasattr(model, "decision_function"):
        scores = model.decision_function(X)
        if scores.ndim == 1:
            return (scores[:, None] * [-0.5, 0.5]).astype(X.dtype)
        shapes = [v for name, v in model.get_params().items() if name.endswith("function_shape")]
        if scores.shape[1] == n_classes and "ovo" not in shapes:  # An SVC may score pairs instead.
            return scores.astype(X.dtype)
    if hasattr(model, "predict_proba"):
        return np.log(model.predict_proba(X) + _LEAST_PROBABILITY).astype(X.dtype)
    return one_hot(model.predict(X), n_classes, X.dtype)
