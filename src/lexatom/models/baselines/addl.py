"""Analysis discriminative dictionary learning."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lexatom.models.dictionaries.class_codes import ClassPart
from lexatom.models.dictionaries.learning import Rounds
from lexatom.models.dictionaries.pairs import PairClassifier, l21_bound, l21_norm
from lexatom.models.encoders import AnalysisEncoder, balancing_scales
from lexatom.models.rules import LinearCodeRule
from lexatom.solvers.ridge import ridge_coder
from lexatom.solvers.rows import exact_gram
from lexatom.types import Floats, Indices

_WEIGHT_RIDGE = 1e-4  # Keeps w finite where P has lost rank.


@dataclass(kw_only=True, eq=False, repr=False)
class ADDL(PairClassifier):
    """A dictionary pair with incoherent atoms and row-sparse codes, and a linear classifier.

    With ``[Z_c]`` and ``[1_c]`` zero in the rows of other classes, it minimises half of::

        sum_c |X_c - Z_c D_c|^2 + incoherence_weight sum_{j != c} |Z_j D_c|^2
            + analysis_weight ( |X P_c' - [Z_c]|^2 + ridge |P_c|^2 + |Z_c'|_21 )
            + label_weight ( |X P_c' w_c - [1_c]|^2 + ridge |P_c' w_c|^2 + 0.0001 |w_c|^2 )

    over atoms in the unit ball, which start as samples. The largest ``x P_c' w_c`` wins, so the
    decision is linear, and its accuracy is near that of ridge regression. Samples and their
    labels are scaled so that every class weighs the same.

    Parameters
    ----------
    incoherence_weight : float, default=0.001
        The paper's alpha.
    analysis_weight : float, default=0.05
        The paper's tau.
    label_weight : float, default=0.001
        The paper's lambda.
    ridge : float or "auto", default="auto"
        The paper's gamma. "auto" takes 0.02, 0.1 or 1, by held-out rows.
    n_atoms_per_class, max_iter, tol, random_state, n_jobs
        As in `CSDL`.

    Attributes
    ----------
    code_weights_ : ndarray of shape (n_atoms, n_classes)
        The linear classifier.

    References
    ----------
    Zhang, Jiang, Qin, Zhang, Li, Zhang and Yan, "Jointly learning structured analysis
    discriminative dictionary and analysis multiclass classifier", IEEE TNNLS 29(8), 2018.
    Built from a description; it has not been checked against its authors' results.
    """

    incoherence_weight: float = 0.001
    analysis_weight: float = 0.05
    label_weight: float = 0.001
    ridge: float | Literal["auto"] = "auto"
    max_iter: int = 5

    def _rounds(self, rows: Floats, labels: Indices) -> Rounds:
        scales = balancing_scales(labels, rows.dtype)[:, None]
        rows = rows * scales
        codes, weight = self._start_pair(rows, labels), self.analysis_weight
        self.analysis_ = np.empty_like(self.components_)
        self.code_weights_ = self._one_hot(self.atom_classes_)
        coder = ridge_coder(rows, self.ridge_)
        regressors = [coder[:, part.members] for part in codes]
        fitted = [part.codes for part in codes]
        while True:
            atoms, penalty = self.components_, 0.0
            leaks = self._of_others([exact_gram(atoms[part.block]) for part in codes])
            for label, part in enumerate(codes):
                stiffness = weight * (part.identity() + l21_bound(part.codes.T))
                part.solve(atoms, leaks[label] + stiffness, weight * fitted[label])
                fitted[label], cost = self._fit_analysis(
                    label, part, regressors[label], scales[part.members, 0]
                )
                penalty += cost + weight * l21_norm(part.codes.T)
            leaks = self._of_others([exact_gram(part.codes.T) for part in codes])
            self.components_ = atoms = codes.improve_atoms(atoms, penalties=leaks)
            for part, leak in zip(codes, leaks, strict=True):
                penalty += float(np.sum(leak * exact_gram(atoms[part.block])))
            yield codes.cost(atoms) + penalty / 2, codes

    def _of_others(self, grams: list[Floats]) -> list[Floats]:
        """For each class, the weighted sum of the others'. Smaller classes count as zero-padded."""
        total = np.zeros((max(map(len, grams)),) * 2)
        for gram in grams:
            total[: len(gram), : len(gram)] += gram
        return [self.incoherence_weight * (total[: len(own), : len(own)] - own) for own in grams]

    def _fit_analysis(
        self, label: int, part: ClassPart, regressor: Floats, ones: Floats
    ) -> tuple[Floats, float]:
        """Set the class's P, then its w. Return ``X_c P_c'``, and the sum of the terms in P."""
        codes, weights = part.codes.astype(float), self.code_weights_[part.block, label]
        share = self.label_weight / self.analysis_weight
        blend = part.identity() + share * np.outer(weights, weights)
        targets = np.linalg.solve(blend, (codes + share * np.outer(ones, weights)).T).T
        analysis = regressor @ targets
        fitted = part.rows @ analysis
        energy = fitted.T @ targets  # P (X'X + ridge I) P'
        weights = np.linalg.solve(energy + _WEIGHT_RIDGE * part.identity(), ones @ fitted)
        self.analysis_[part.block], self.code_weights_[part.block, label] = analysis.T, weights
        code_error = np.sum(codes * (codes - 2 * fitted)) + energy.trace()
        label_error = ones @ ones - ones @ fitted @ weights
        return fitted, float(self.analysis_weight * code_error + self.label_weight * label_error)

    def _rules(self) -> list[LinearCodeRule]:
        return [
            LinearCodeRule(*self._dictionary(), AnalysisEncoder(self.analysis_), self.code_weights_)
        ]
