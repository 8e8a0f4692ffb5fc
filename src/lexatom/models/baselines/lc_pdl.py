"""Locality-constrained projective dictionary learning."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lexatom.graphs.affinity import affinity_graph, laplacian
from lexatom.models.dictionaries.learning import Rounds
from lexatom.models.dictionaries.pairs import PairClassifier, l21_bound, l21_norm
from lexatom.models.encoders import AnalysisEncoder, balancing_scales
from lexatom.models.rules import LinearCodeRule
from lexatom.solvers.ridge import ridge_coder
from lexatom.solvers.rows import half_energy
from lexatom.types import Floats, Indices


@dataclass(kw_only=True, eq=False, repr=False)
class LCPDL(PairClassifier):
    """A dictionary pair in which similar atoms get similar weights, and a linear classifier.

    With L_c the Laplacian of a neighbour graph on class c's atoms, and Z the block-diagonal matrix
    of all classes' codes, it lowers half of::

        sum_c ( |X_c - Z_c D_c|^2 + locality_weight tr(Z_c L_c Z_c') )
            + analysis_weight ( |X P' - Z|^2 + ridge |P|^2 )
            + label_weight ( |X P' W - H|^2 + ridge |P' W|^2 + |W|_21 )

    over atoms in the unit ball, which start as samples. The graph follows the atoms, so a round
    may raise the objective. The largest entry of ``x P' W`` wins, so the decision is linear.
    Samples and their labels are scaled so that every class weighs the same.

    Parameters
    ----------
    locality_weight : float, default=0.01
        The paper's alpha.
    n_neighbors : int, default=5
        Links per atom.
    analysis_weight : float, default=0.01
        The paper's tau.
    label_weight : float, default=0.1
        The paper's beta.
    ridge : float or "auto", default="auto"
        The paper's gamma. "auto" takes 0.02, 0.1 or 1, by held-out rows.
    n_atoms_per_class, max_iter, tol, random_state, n_jobs
        As in `CSDL`.

    Attributes
    ----------
    code_weights_ : ndarray of shape (n_atoms, n_classes)
        W, the linear classifier.

    References
    ----------
    Zhang, Jiang, Zhang, Li, Liu and Qin, "Scalable block-diagonal locality-constrained projective
    dictionary learning", IJCAI 2019.
    Built from a description; it has not been checked against its authors' results.
    """

    locality_weight: float = 0.01
    n_neighbors: int = 5
    analysis_weight: float = 0.01
    label_weight: float = 0.1
    ridge: float | Literal["auto"] = "auto"
    max_iter: int = 5

    def _rounds(self, rows: Floats, labels: Indices) -> Rounds:
        scales = balancing_scales(labels, rows.dtype)[:, None]
        rows = rows * scales
        codes, weight = self._start_pair(rows, labels), self.analysis_weight
        self.code_weights_ = self._one_hot(self.atom_classes_)
        coder, fitted = ridge_coder(rows, self.ridge_), codes.dense()
        one_hot = scales * self._one_hot(labels)
        while True:
            atoms, roughness = self.components_, 0.0
            graph = affinity_graph(atoms, self.n_neighbors, self.atom_classes_, n_jobs=1)
            locality = self.locality_weight * laplacian(graph).toarray()
            for part in codes:
                own, pull = np.ix_(part.block, part.block), fitted[np.ix_(part.members, part.block)]
                part.solve(atoms, locality[own] + weight * part.identity(), weight * pull)
                roughness += float(np.sum(part.codes @ locality[own] * part.codes))
            self.components_ = codes.improve_atoms(atoms)
            fitted, cost = self._fit_analysis(rows, one_hot, codes.dense(), coder)
            yield codes.cost(self.components_) + roughness / 2 + cost, codes

    def _fit_analysis(
        self, rows: Floats, one_hot: Floats, codes: Floats, coder: Floats
    ) -> tuple[Floats, float]:
        """Set P, then W. Return ``X P'``, and half the sum of the terms in P and W."""
        weights, share = self.code_weights_, self.label_weight / self.analysis_weight
        # Woodbury's identity: a system of one equation per class, not per atom.
        blend = np.linalg.solve(np.eye(one_hot.shape[1]) + share * weights.T @ weights, weights.T)
        targets = codes + (one_hot - codes @ weights) @ (share * blend).astype(rows.dtype)
        analysis = coder @ targets
        fitted = rows @ analysis
        energy = fitted.T @ targets  # P (X'X + ridge I) P'
        weights = np.linalg.solve(energy + l21_bound(weights), fitted.T @ one_hot).astype(
            rows.dtype
        )
        self.analysis_, self.code_weights_ = np.ascontiguousarray(analysis.T), weights
        code_cost = half_energy(fitted - codes) + self.ridge_ * half_energy(analysis)
        label_cost = half_energy(fitted @ weights - one_hot) + l21_norm(weights) / 2
        label_cost += self.ridge_ * half_energy(analysis @ weights)
        return fitted, self.analysis_weight * code_cost + self.label_weight * label_cost

    def _rules(self) -> list[LinearCodeRule]:
        return [
            LinearCodeRule(*self._dictionary(), AnalysisEncoder(self.analysis_), self.code_weights_)
        ]
