"""Whether the parts of a loaded model agree with each other, which checksums cannot show."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import is_dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from lexatom.features.validation import n_columns
from lexatom.models.base import Classifier
from lexatom.models.parameters import check_parameters
from lexatom.runtime.limits import MAX_FEATURES


def check_model(model: Any) -> None:
    """Raise an error unless the model is unfitted, or works on a made-up sample."""
    if not hasattr(model, "n_features_in_"):
        if any(name.endswith("_") for name in vars(model)):
            raise ValueError("its model is only partly fitted")
        return
    # The made-up sample has no column names.
    with warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        parts = list(_fitted_parts(model))
        for part in filter(lambda part: hasattr(part, "repairer_"), parts):
            stack.callback(setattr, part, "repairer_", part.repairer_)
            part.repairer_ = part.repairer_.abridged()
        for part in parts:
            check_parameters(part)
            if isinstance(part, Classifier) and hasattr(part, "record_"):
                _check_classifier(part)
            if hasattr(part, "outlier_map"):
                part.outlier_map(_speckled_samples(part))
        _try_out(model)


def _fitted_parts(value: Any) -> Iterator[Any]:
    if isinstance(value, BaseEstimator) and "n_features_in_" in vars(value):
        yield value
    if isinstance(value, BaseEstimator) or is_dataclass(value):
        value = vars(value)
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _fitted_parts(item)


def _made_up_sample(model: Any) -> Any:
    if isinstance(model.n_features_in_, bool) or not 0 < model.n_features_in_ <= MAX_FEATURES:
        raise ValueError(f"its number of features is not from 1 to the limit of {MAX_FEATURES:,}")
    return np.linspace(0, 1, n_columns(model))[None]


def _speckled_samples(model: Any) -> Any:
    """Noise in each usual range of pixels, because repair passes over samples that look sound."""
    noise = np.random.default_rng(0).random(_made_up_sample(model).size)
    return np.outer([1, 2**8, 2**16], noise)


def _try_out(model: Any) -> None:
    method = next((m for m in ("predict_proba", "transform", "predict") if hasattr(model, m)), None)
    if method is None:
        return
    result = getattr(model, method)(_made_up_sample(model))
    if method != "predict_proba":
        return
    if not np.isclose(result.sum(), 1, atol=1e-3):
        raise ValueError("its probabilities do not add up to 1")
    classes = getattr(model, "classes_", np.arange(result.size))
    if classes.shape != (result.size,) or len(np.unique(classes[classes == classes])) < result.size:
        raise ValueError("its arrays do not agree with its classes")


def _check_classifier(model: Classifier) -> None:
    """What no trial prediction uses in full."""
    if not model.temperature_ > 0:
        raise ValueError("its temperature is not positive")
    record = model.record_
    width = model.map_conditioned(_made_up_sample(model), record.comparable).shape[1]
    record.check(len(model.classes_), width)
