"""The fit that the baselines share, and the methods whose atoms are the training samples."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from lexatom.features.conditioning import Conditioner
from lexatom.models.base import Classifier
from lexatom.models.chain import Chain, Stage, apply_stages
from lexatom.models.encoders import LassoEncoder
from lexatom.models.record import TrainingSet, record_training
from lexatom.models.rules import GlobalRule, atoms_without_folds
from lexatom.models.sampling import MAX_TESTED_ROWS, N_FOLDS, has_classmates, held_out_folds
from lexatom.models.selection import best_candidate
from lexatom.runtime.state import stored
from lexatom.runtime.threads import default_jobs
from lexatom.solvers.rows import unit_rows
from lexatom.types import Floats, Indices

# A compromise: each refit costs most of a fit, and the rows serve to fit just one temperature.
_MOST_REFITS, _ENOUGH_TESTED_ROWS = 3, 150

#: The rows that were held out, and the scores that each candidate rule gave them.
HeldOut = tuple[Indices, list[Floats]]


class Baseline(Classifier):
    """Scales samples to unit length, learns from them, and calibrates on held-out rows.

    A method writes `_learn`, and `_rules` unless it codes by the lasso and compares residuals.

    Attributes
    ----------
    conditioner_ : Conditioner
        What was done to the raw samples.
    components_ : ndarray of shape (n_atoms, n_dimensions)
        The atoms.
    atom_classes_ : ndarray of shape (n_atoms,)
        Each atom's index into `classes_`, or -1 if all classes share it.
    """

    alpha: Any
    components_: Floats
    atom_classes_: Indices

    def fit(self, X: ArrayLike, y: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Learn from raw samples X of shape (n_samples, n_features) and their labels y."""
        training, conditioner = self._read(X, y, groups), Conditioner()
        rows, labels = conditioner.fit_rows(training.samples), training.labels
        with default_jobs(vars(self).get("n_jobs")):
            self._tune(rows, labels, training.groups)
            self._learn(rows, labels)
            rules = self._rules()
            tested, scores = self._hold_out(rules, training._replace(samples=rows))
        is_fair = has_classmates(labels, training.groups).any()
        best = best_candidate(scores, labels[tested]) if is_fair else 0
        self.chain_ = Chain({"unit length": conditioner}, self._projection(), rules[best])
        self._calibrate(record_training(training, rows, tested, scores[best]))
        return self

    @property
    def conditioner_(self) -> Stage:
        return self.chain_.conditioning["unit length"]

    def _tune(self, rows: Floats, labels: Indices, groups: Indices) -> None:
        """Choose the settings that `_learn` needs. They stay while folds are held out."""

    def _learn(self, rows: Floats, labels: Indices) -> None:
        """Set the fitted attributes, from conditioned rows and their indices into `classes_`."""
        raise NotImplementedError

    def _projection(self) -> dict[str, Stage]:
        """The stages from conditioned rows to signals, which lie in the space of the atoms."""
        return {}

    def _rules(self) -> Sequence[Any]:
        """The decision rule, or several for the held-out rows to choose from, the usual first."""
        return [GlobalRule(*self._dictionary(), LassoEncoder(self.alpha))]

    def _hold_out(self, rules: Sequence[Any], training: TrainingSet) -> HeldOut:
        """Learn again without a fold, for as few folds as give enough rows.

        That suits any method. Some have a cheaper way, such as `_hold_out_of_atoms`.
        """
        rows, labels = training.samples, training.labels
        folds = held_out_folds(labels, N_FOLDS * MAX_TESTED_ROWS, training.groups)
        if not folds:  # No class can spare a row, but the scores must still be given a scale.
            return np.arange(len(rows)), [rule.scores(self._signals(rows)) for rule in rules]
        folds = folds[: min(_MOST_REFITS, -(-_ENOUGH_TESTED_ROWS // len(folds[0])))]
        scores = []
        for fold in folds:
            twin = copy(self)
            twin._learn(np.delete(rows, fold, axis=0), np.delete(labels, fold))
            scores.append([rule.scores(twin._signals(rows[fold])) for rule in twin._rules()])
        return np.concatenate(folds), list(map(np.vstack, zip(*scores, strict=True)))

    def _hold_out_of_atoms(self, rules: Sequence[Any], training: TrainingSet) -> HeldOut:
        """Take each fold's share out of the atoms: enough, if it leaves little trace elsewhere."""
        if len(np.unique(training.groups)) < len(training.groups):
            # A group shapes the atoms of the other classes too, enough to be known by.
            return Baseline._hold_out(self, rules, training)
        signals, labels = self._signals(training.samples), training.labels
        folds = held_out_folds(labels, groups=training.groups)
        folds = folds or held_out_folds(np.zeros_like(labels))  # Then only the scale is of use.
        scores = [
            self._score_over(atoms, rules, signals[fold])
            for fold, atoms in zip(folds, self._atoms_without(folds, signals, labels), strict=True)
        ]
        return np.concatenate(folds), list(map(np.vstack, zip(*scores, strict=True)))

    def _score_over(self, atoms: Floats, rules: Sequence[Any], signals: Floats) -> list[Floats]:
        return [replace(rule, atoms=atoms).scores(signals) for rule in rules]

    def _atoms_without(
        self, folds: list[Indices], signals: Floats, labels: Indices
    ) -> Iterable[Floats]:
        return atoms_without_folds(self.components_, self.atom_classes_, signals, labels, folds)

    def _dictionary(self) -> tuple[Floats, Indices, int]:
        """The first arguments of every `DictionaryRule`."""
        return self.components_, self.atom_classes_, len(self.classes_)

    def _signals(self, rows: Floats) -> Floats:
        return apply_stages(self._projection(), rows)


class SampleClassifier(Baseline):
    """A `Baseline` whose atoms are the training samples, in their order."""

    def _learn(self, rows: Floats, labels: Indices) -> None:
        self.components_, self.atom_classes_ = rows, labels

    _hold_out = Baseline._hold_out_of_atoms

    def _atoms_without(
        self, folds: list[Indices], signals: Floats, labels: Indices
    ) -> Iterable[Floats]:
        places = np.arange(len(self.components_))[:, None]
        return (self.components_ * ~np.isin(places, fold) for fold in folds)


@stored
class LinearMap:
    """The stage ``(x - mean) matrix'``, scaled to unit length if `normalise`."""

    matrix: Floats
    mean: Floats | None = None
    normalise: bool = True

    def apply(self, rows: Floats) -> Floats:
        signals = (rows if self.mean is None else rows - self.mean) @ self.matrix.T
        return unit_rows(signals) if self.normalise else signals
