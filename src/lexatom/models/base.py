"""What every classifier shares: reading a training set, and predicting from a fitted chain."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, get_tags

from lexatom.features.validation import check_layout, check_training_samples, map_rows
from lexatom.graphs.copies import Copies, first_equal
from lexatom.models.calibration import fit_temperature, predicted_shares, softmax
from lexatom.models.chain import Chain
from lexatom.models.labels import check_test_labels, encode_labels, is_unlabelled, keep_labels
from lexatom.models.parameters import check_parameters
from lexatom.models.record import TrainingRecord
from lexatom.models.sampling import choose_sample, real_tests
from lexatom.models.training_set import (
    TrainingSet,
    check_groups,
    check_weights,
    keep_raw,
    merge_copies,
)
from lexatom.runtime.lazy import is_lazy
from lexatom.runtime.state import derived, forget_derived
from lexatom.runtime.threads import default_jobs
from lexatom.types import Floats, Indices

# Of a Dask array, as much is fetched as one machine fits in minutes: 1 GiB of float64.
MAX_FETCHED_ROWS = 200_000
MAX_FETCHED_ENTRIES = 2**27

RowFunction = Callable[[Floats], NDArray[Any]]


class Model(Protocol):
    """All that `trust`, `report` and `io` see of a fitted classifier.

    A fit makes a new `record_`, so what they work out from one may be cached by it.
    """

    classes_: NDArray[Any]
    n_features_in_: int
    chain_: Chain
    temperature_: float
    record_: TrainingRecord

    def map_conditioned(self, samples: NDArray[Any], function: RowFunction) -> NDArray[Any]: ...


class Classifier(ClassifierMixin, BaseEstimator):
    """Turns the class scores of a fitted chain into labels and probabilities.

    A method writes `fit`, which starts with `_read`, sets `chain_`, and ends with `_calibrate`.

    Exact and near copies among the rows of X count once. ``fit(X, y, groups=...)`` names further
    rows that belong together, such as those of one patient: none is ever tested on a model that
    learned from another of its group. Where `fit` takes `sample_weight`, that is how much each
    label counts. X may be sparse, or a DataFrame with columns of categories.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    chain_ : Chain
        The named stages and the decision rule: all that predicting needs.
    temperature_ : float
        Divides the class scores before the softmax of `predict_proba`.
    record_ : TrainingRecord
        What `review` and `explain` need to know of the training set.
    held_out_, held_out_scores_ : ndarray
        Labelled rows of X, and the class scores that they get without their own help.
    fetched_rows_ : ndarray or None
        If X was a Dask array, or some rows had no weight, the rows that served as the training set.
    encoder_ : CategoryEncoder, SparseReducer or None
        What turns a DataFrame with categories, or a very wide sparse matrix, into rows.
    """

    #: Whether -1, NaN, None and "" in y mean "no label".
    semi_supervised: ClassVar[bool] = False

    classes_: NDArray[Any]
    n_features_in_: int
    chain_: Chain

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most likely label of each sample."""
        samples, chain, classes = check_layout(self, X, reset=False), self.chain_, self.classes_
        return self.map_conditioned(samples, lambda rows: classes[chain.scores(rows).argmax(1)])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Calibrated probabilities, of shape (n_samples, n_classes)."""
        samples = check_layout(self, X, reset=False)
        chain, temperature = self.chain_, self.temperature_
        return self.map_conditioned(samples, lambda rows: softmax(chain.scores(rows), temperature))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Class scores, higher is better; for two classes, the second's lead over the first."""
        scores = self.map_conditioned(check_layout(self, X, reset=False), self.chain_.scores)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy. A semi-supervised classifier leaves out the samples that have no label."""
        predicted = np.asarray(self.predict(X))
        truth = check_test_labels(y, self.classes_, len(predicted))
        if not self.semi_supervised:
            from sklearn.metrics import accuracy_score  # Slow to import.

            return accuracy_score(y, predicted, sample_weight=sample_weight)
        labelled = ~is_unlabelled(y)
        if not labelled.any():
            raise ValueError("No sample has a label, so there is nothing to score.")
        correct = predicted[labelled] == truth[labelled]
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average(correct, weights=weights))

    def map_conditioned(self, samples: NDArray[Any], function: RowFunction) -> NDArray[Any]:
        """Apply `function` to the conditioned rows of raw 2-D samples, a block at a time.

        A Dask array gives a Dask array, which keeps to the chain of the present fit.
        """
        chain, n_jobs = self.chain_, vars(self).get("n_jobs")

        def apply(block: Floats) -> NDArray[Any]:
            with default_jobs(n_jobs):
                return function(chain.condition(block))

        return map_rows(samples, apply, allow_nan=self._allows_nan, name=type(self).__name__)

    @property
    def held_out_(self) -> Indices:
        return self.record_.rows[self.record_.held_out]

    @property
    def held_out_scores_(self) -> Floats:
        return self.record_.held_out_scores

    @property
    def training_labels_(self) -> Indices:
        return self.record_.given

    @property
    def fetched_rows_(self) -> Indices | None:
        return self.record_.fetched_rows

    def _read(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> TrainingSet:
        """Check the parameters and the training set, set `classes_`, and merge copies.

        A caller that has found the `Copies` already gives those as the groups.
        """
        copies = groups if isinstance(groups, Copies) else None
        shape = vars(self).get("image_shape")
        checked = self._check(X, y, None if copies else groups, sample_weight)
        training = merge_copies(*checked, image_shape=shape, copies=copies)
        return training if shape is not None else keep_raw(training)

    def _check(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> tuple[Floats, Indices, Indices | None, Floats | None, Indices | None]:
        """The rows that will be used, their labels, groups and weights, and which rows they are."""
        check_parameters(self)
        forget_derived(self)
        rows = check_training_samples(self, X, allow_nan=self._allows_nan)
        self.classes_, labels = encode_labels(y, len(rows), partial=self.semi_supervised)
        groups, weights = check_groups(groups, len(rows)), check_weights(sample_weight, len(rows))
        used = np.arange(len(rows))
        if weights is not None:  # A label without weight is no label.
            self.classes_, labels = keep_labels(self.classes_, labels, weights > 0)
            used = np.flatnonzero((weights > 0) | self.semi_supervised)
        if is_lazy(rows):
            size = min(MAX_FETCHED_ROWS, MAX_FETCHED_ENTRIES // rows.shape[1])
            used = used[choose_sample(labels[used], size)]
        elif len(used) == len(rows):
            return rows, labels, groups, weights, None
        groups = None if groups is None else first_equal(groups[used])
        weights = None if weights is None else weights[used]
        return np.asarray(rows[used]), labels[used], groups, weights, used

    def _calibrate(self, record: TrainingRecord, temperature: float | None = None) -> None:
        """Keep the record, and fit the temperature to it unless the method has done so."""
        kept = real_tests(record.labels, record.groups, record.held_out)
        in_pool = record.held_out_pool_scores
        self.record_ = record = replace(
            record,
            held_out=record.held_out[kept],
            held_out_scores=record.held_out_scores[kept],
            held_out_pool_scores=None if in_pool is None else in_pool[kept],
        )
        pool = record.pool_probabilities
        self.temperature_ = temperature or fit_temperature(
            record.held_out_scores,
            record.labels[record.held_out],
            shares=None if pool is None else predicted_shares(pool),
            label_noise=record.label_noise,
        )

    @derived
    def _allows_nan(self) -> bool:
        return get_tags(self).input_tags.allow_nan

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
