"""The way from whatever a user holds to the `Model` that decides, and to its training samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexatom.features.validation import check_layout, map_rows
from lexatom.graphs.copies import fingerprints
from lexatom.models.auto import AutoClassifier
from lexatom.models.base import Classifier, Model
from lexatom.models.labels import UNLABELLED
from lexatom.models.record import NOT_FOUND, TrainingRecord, find
from lexatom.types import Floats, Indices


def first_step(model: Any) -> Any:
    """The estimator that raw samples go into: the first of a Pipeline, or else the model."""
    return model[0] if hasattr(model, "steps") else model


def last_step(model: Any) -> Any:
    """The estimator at the end of any Pipeline."""
    while hasattr(model, "steps"):
        model = model.steps[-1][1]
    return model


def classifier_of(model: Any) -> Model:
    """The classifier at the end of any Pipeline, and inside any `AutoClassifier`."""
    model = last_step(model)
    if not isinstance(model, Classifier):
        raise TypeError(
            f"This needs one of lexatom's classifiers, not a {type(model).__name__}. "
            "Any other can go inside DynamicLabels."
        )
    if isinstance(model, AutoClassifier) and hasattr(model, "estimator_"):
        return model.estimator_
    return model


def unwrap(model: Any, X: Any) -> tuple[Model, NDArray[Any]]:
    """The classifier that decides, and X as the checked 2-D array that it would be given."""
    classifier = classifier_of(model)
    while hasattr(model, "steps"):
        X = model[:-1].transform(X) if len(model.steps) > 1 else X
        model = model.steps[-1][1]
    return classifier, np.asarray(check_layout(model, X, reset=False))


def training_rows(model: Any) -> Indices:
    """For each sample that the deciding classifier learned, its row in the X given to `fit`."""
    rows, model = classifier_of(model).record_.rows, last_step(model)
    rows = model.fitted_rows_[rows] if isinstance(model, AutoClassifier) else rows
    return rows if model.fetched_rows_ is None else model.fetched_rows_[rows]


def checksums(samples: NDArray[Any]) -> Indices:
    """The fingerprints that `fit` would record of these raw samples."""
    return map_rows(samples, fingerprints, allow_nan=True, name="checksums")


def recognise(model: Model, samples: NDArray[Any]) -> Indices:
    """Which training sample each raw sample is, or is a copy of; or else `NOT_FOUND`."""
    record = model.record_
    rows = find(checksums(samples), record.fingerprints, record.fingerprint_order)
    return np.where(rows == NOT_FOUND, NOT_FOUND, record.representatives[rows])


def comparable_rows(model: Model, samples: NDArray[Any]) -> Floats:
    """Raw samples in the space of the record's examples."""
    return model.map_conditioned(samples, model.record_.comparable)


def predict_labels(model: Model, samples: NDArray[Any]) -> NDArray[Any]:
    """`predict`, for raw samples from `unwrap`."""
    return model.classes_[model.map_conditioned(samples, model.chain_.scores).argmax(axis=1)]


def sample_classes(record: TrainingRecord, places: Indices) -> Indices:
    """The class of some training samples: given, or as the classifier labelled its pool."""
    labels, pool = record.labels[places], record.pool_probabilities
    if pool is None:
        return labels
    return np.where(labels == UNLABELLED, pool[places].argmax(axis=1), labels)
