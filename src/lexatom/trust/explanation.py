"""`explain`: the atoms and the training samples behind a prediction."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from lexatom.models.base import Model
from lexatom.models.calibration import softmax
from lexatom.models.chain import CodingRule, apply_stages
from lexatom.models.record import NOT_FOUND, TrainingRecord
from lexatom.models.rules import SHARED, class_residuals
from lexatom.runtime.progress import track
from lexatom.solvers.coding.lasso import solve_lasso
from lexatom.solvers.rows import dense, exact_gram
from lexatom.trust.access import recognise, sample_classes, training_rows, unwrap
from lexatom.types import Floats, Indices

_BLOCK_ROWS, _SHORTLIST, _MAX_PARTS = 128, 64, 8  # These bound time and memory.
_ALPHA = 0.1  # As a share of the greatest correlation: a handful of samples then get a weight.
_ROUNDING = 1e-4  # Of float32 unit rows that were projected in other blocks.

_projected: WeakKeyDictionary[TrainingRecord, Floats] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Why one sample got its label. Atoms and samples come heaviest first.

    Attributes
    ----------
    label, confidence
        As from `predict` and `predict_proba`.
    atoms, atom_weights, atom_labels : ndarray
        Rows of ``components_``, their weights in the code, and their classes (None if shared).
    samples, sample_weights, sample_labels : ndarray
        Rows of the training data, their weights in the same reconstruction, and their labels,
        given or guessed.
    classes, residuals : ndarray of shape (n_classes,)
        The squared error that is left when only that class's atoms are kept, or its samples if
        the atoms have no classes or were learned from this very sample. Signals have unit length,
        so 1 means that the class rebuilt nothing.
    boxes, box_votes : ndarray
        Where a model decides from local parts of an image: the top, left, bottom and right of each
        window, as shares of the image, and its vote for `label` less that for the best other
        class. A hidden window abstains, with a vote near 0. Both are empty for other models.
    """

    label: Any
    confidence: float
    atoms: Indices
    atom_weights: Floats
    atom_labels: NDArray[Any]
    samples: Indices
    sample_weights: Floats
    sample_labels: NDArray[Any]
    classes: NDArray[Any]
    residuals: Floats
    boxes: Floats
    box_votes: Floats

    def region_map(self, height: int, width: int) -> Floats:
        """The mean of `box_votes` over the windows that hold each pixel, scaled to -1..1."""
        top, left, bottom, right = self.boxes.T[:, :, None]
        down, across = ((np.arange(side) + 0.5) / side for side in (height, width))
        rows, columns = (top <= down) & (down < bottom), (left <= across) & (across < right)
        means = (rows.T * self.box_votes) @ columns / np.maximum(rows.T.astype(float) @ columns, 1)
        return means / (np.abs(means).max() or 1)

    def __repr__(self) -> str:
        def terms(places: Indices, weights: Floats, labels: NDArray[Any]) -> str:
            names = ("" if label is None else f" ({label})" for label in labels)
            parts = zip(weights, places, names, strict=True)
            return "  ".join(f"{weight:+.2f} #{i}{name}" for weight, i, name in parts) or "none"

        closest = np.argsort(self.residuals, kind="stable")[:3]
        residuals = "  ".join(f"{self.residuals[c]:.2f} ({self.classes[c]})" for c in closest)
        return (
            f"{self.label}, with confidence {self.confidence:.2f}\n"
            f"  atoms:     {terms(self.atoms, self.atom_weights, self.atom_labels)}\n"
            f"  samples:   {terms(self.samples, self.sample_weights, self.sample_labels)}\n"
            f"  residuals: {residuals}"
        )


def explain(model: Any, X: ArrayLike, *, n_top: int | None = 5) -> list[Explanation]:
    """Say which atoms and training samples rebuilt each sample, and how well each class did.

    Parameters
    ----------
    model : classifier
        Any of lexatom's, fitted, or a Pipeline that ends in one.
    X : array-like
        Raw samples, as for `predict`. A training sample is never among its own `samples`.
    n_top : int or None, default=5
        Most atoms, and most samples, to list; None lists all that have a weight.

    Returns
    -------
    list of Explanation

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from lexatom import SRC
    >>> X, y = load_digits(return_X_y=True)
    >>> why = explain(SRC().fit(X[:300], y[:300]), X[[305]])[0]
    >>> print(why.label, y[why.samples[0]], why.classes[why.residuals.argmin()])
    0 0 0
    """
    if n_top is not None and not (isinstance(n_top, int | np.integer) and n_top >= 1):
        raise ValueError(f"n_top must be None or a whole number >= 1, not {n_top!r}.")
    classifier, samples = unwrap(model, X)
    places = recognise(classifier, samples)
    explainer = _Explainer(classifier, training_rows(model), n_top)
    starts = track(range(0, len(samples), _BLOCK_ROWS), "Explaining")
    blocks = (slice(start, start + _BLOCK_ROWS) for start in starts)
    return [found for block in blocks for found in explainer(samples[block], places[block])]


class _Sources(NamedTuple):
    """Training samples, their weights in a reconstruction, and their classes."""

    places: Indices
    weights: Floats
    classes: Indices


class _Explainer:
    """Holds a model's atoms, if it has any, and its examples in the space of the atoms."""

    def __init__(self, model: Model, row_numbers: Indices, n_top: int | None) -> None:
        self.model, self.row_numbers, self.n_top = model, row_numbers, n_top
        record, rule = model.record_, model.chain_.rule
        self.coder = rule if isinstance(rule, CodingRule) else None
        self.examples = record.example_rows
        self.example_classes = sample_classes(record, record.examples)
        self.atoms, self.atom_classes = self.examples[:0], record.labels[:0]
        if self.coder:
            if record not in _projected:
                stages = model.chain_.projection.items()
                rest = {name: stage for name, stage in stages if name not in record.comparison}
                _projected[record] = apply_stages(rest, record.example_rows)
            self.examples = _projected[record]
            self.atoms, self.atom_classes = self.coder.atoms, self.coder.atom_classes
        self.are_shared = bool(np.all(self.atom_classes == SHARED))
        self.are_samples = len(self.atoms) >= len(record.labels) and np.allclose(
            self.atoms[record.examples], self.examples, atol=_ROUNDING
        )
        self.atom_labels = np.array([*model.classes_.tolist(), None], object)[self.atom_classes]

    def __call__(self, samples: NDArray[Any], places: Indices) -> Iterator[Explanation]:
        model, classes, record = self.model, self.model.classes_, self.model.record_
        rows = model.map_conditioned(samples, np.asarray)
        scores = model.chain_.scores(rows)
        confidence = softmax(scores, model.temperature_).max(axis=1)
        comparable = record.comparable(rows)
        signals = model.chain_.project(rows) if self.coder else comparable
        codes = dense(self.coder.encode(signals)) if self.coder else rows[:, :0]
        boxes, box_votes = _window_votes(model, rows, scores.argmax(axis=1))
        for i, (signal, code, place) in enumerate(zip(signals, codes, places, strict=True)):
            if self.are_shared:
                sources = self._rebuilt(self._parts(signal, code), self.examples, place)
                residuals = self._by_samples(signal, sources.weights, self.examples)
            elif place == NOT_FOUND:
                sources, residuals = self._sources(signal, code), self._by_atoms(signal, code)
            else:  # The projection and the atoms have learned this very sample, with its label.
                sources = self._rebuilt([(SHARED, comparable[i])], record.example_rows, place)
                residuals = self._by_samples(comparable[i], sources.weights, record.example_rows)
            atoms, top = self._heaviest(code), self._heaviest(sources.weights)
            yield Explanation(
                label=classes[scores[i].argmax()],
                confidence=float(confidence[i]),
                atoms=atoms,
                atom_weights=code[atoms],
                atom_labels=self.atom_labels[atoms],
                samples=self.row_numbers[sources.places[top]],
                sample_weights=sources.weights[top],
                sample_labels=classes[sources.classes[top]],
                classes=classes,
                residuals=residuals,
                boxes=boxes,
                box_votes=box_votes[i],
            )

    def _sources(self, signal: Floats, code: Floats) -> _Sources:
        """The training samples behind the code of a new sample."""
        labels = self.model.record_.labels
        if self.are_samples:
            return _Sources(np.arange(len(labels)), code[: len(labels)], labels)
        return self._rebuilt(self._parts(signal, code), self.examples, NOT_FOUND)

    def _rebuilt(self, parts: list[tuple[int, Floats]], examples: Floats, place: int) -> _Sources:
        """Code each part over the examples of its class, but for the sample at `place`."""
        places, weights = self.model.record_.examples, np.zeros(len(examples), examples.dtype)
        for label, part in parts:
            is_member = (label == SHARED) | (self.example_classes == label)
            chosen, shares = _rebuild(part, examples, np.flatnonzero(is_member & (places != place)))
            weights[chosen] += shares
        return _Sources(places, weights, self.example_classes)

    def _parts(self, signal: Floats, code: Floats) -> list[tuple[int, Floats]]:
        """What each class's atoms add to the reconstruction; they are made of its samples."""
        if not (len(self.atoms) and code.any()):
            return [(SHARED, signal)]
        masses = np.bincount(self.atom_classes - SHARED, np.abs(code))
        labels = [label + SHARED for label in np.argsort(-masses)[:_MAX_PARTS] if masses[label]]
        owned = (np.flatnonzero((self.atom_classes == label) & (code != 0)) for label in labels)
        return [
            (label, code[own] @ self.atoms[own]) for label, own in zip(labels, owned, strict=True)
        ]

    def _by_atoms(self, signal: Floats, code: Floats) -> Floats:
        """Each class's residual. A rule whose atoms lie in a kernel's space computes its own."""
        if own := getattr(self.coder, "residuals", None):
            return own(signal[None], code[None])[0]
        dictionary = self.atoms, self.atom_classes, len(self.model.classes_)
        return class_residuals(signal[None], code[None], *dictionary)[0]

    def _by_samples(self, signal: Floats, weights: Floats, examples: Floats) -> Floats:
        code, classes = sparse.csr_array(weights[None]), self.example_classes
        return class_residuals(signal[None], code, examples, classes, classes.max() + 1)[0]

    def _heaviest(self, weights: Floats) -> Indices:
        used = np.flatnonzero(weights)
        return used[np.argsort(-np.abs(weights[used]), kind="stable")[: self.n_top]]


def _window_votes(model: Model, rows: Floats, labels: Indices) -> tuple[Floats, Floats]:
    """The boxes of the local parts, and by how much each favours each row's label."""
    if (parts := model.chain_.parts) is None:
        return np.empty((0, 4)), np.empty((len(rows), 0))
    votes = parts.votes(rows)
    is_own = (labels[:, None] == np.arange(votes.shape[2]))[:, None]
    best_other = votes.max(axis=2, where=~is_own, initial=0)
    return parts.boxes, votes.sum(axis=2, where=is_own) - best_other


def _rebuild(target: Floats, examples: Floats, allowed: Indices) -> tuple[Indices, Floats]:
    """A few of the allowed examples, and the positive weights that make `target` of them."""
    correlations = (examples @ target)[allowed]
    if not np.any(correlations > 0):
        return allowed[:0], correlations[:0]
    best = np.argsort(-correlations, kind="stable")[:_SHORTLIST]
    gram, alpha = exact_gram(examples[allowed[best]]), _ALPHA * float(correlations.max())
    return allowed[best], solve_lasso(gram, correlations[None, best], alpha, positive=True)[0]
