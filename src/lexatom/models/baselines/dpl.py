"""Projective dictionary pair learning."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lexatom.models.dictionaries.learning import Rounds
from lexatom.models.dictionaries.pairs import PairClassifier
from lexatom.models.encoders import AnalysisEncoder
from lexatom.models.parameters import require_positive
from lexatom.models.rules import GlobalRule
from lexatom.solvers.ridge import ridge_coder
from lexatom.types import Floats, Indices


@dataclass(kw_only=True, eq=False, repr=False)
class DPL(PairClassifier):
    """For each class, learn atoms and a projection that codes that class and silences the others.

    Over atoms in the unit ball, with X_-c the samples of the other classes, it minimises half of::

        sum_c |X_c - Z_c D_c|^2 + analysis_weight |X_c P_c' - Z_c|^2
            + leak_weight ( |X_-c P_c'|^2 + ridge |P_c|^2 )

    The class with the least ``|x - x P_c' D_c|`` wins. Atoms start as samples, not at random.

    Parameters
    ----------
    analysis_weight : float, default=0.05
        The paper's tau.
    leak_weight : float, default=0.003
        The paper's lambda.
    ridge : float or "auto", default="auto"
        The paper's gamma divided by its lambda. "auto" takes 0.02, 0.1 or 1, by held-out rows.
    n_atoms_per_class, max_iter, tol, random_state, n_jobs
        As in `CSDL`.

    References
    ----------
    Gu, Zhang, Zuo and Feng, "Projective dictionary pair learning for pattern classification",
    NIPS 2014.
    """

    balances = False

    analysis_weight: float = 0.05
    leak_weight: float = 0.003
    ridge: float | Literal["auto"] = "auto"

    def _rounds(self, rows: Floats, labels: Indices) -> Rounds:
        require_positive(self, "leak_weight")
        codes, weight = self._start_pair(rows, labels), self.analysis_weight
        self.analysis_ = np.empty_like(self.components_)
        coder = ridge_coder(rows.astype(float), self.ridge_)
        share = self.leak_weight / weight
        regressors = [
            _reweight(coder[:, part.members], part.rows, share).astype(rows.dtype) for part in codes
        ]
        fitted = [part.codes for part in codes]
        while True:
            misfit = 0.0
            for label, (part, regressor) in enumerate(zip(codes, regressors, strict=True)):
                part.solve(self.components_, weight * part.identity(), weight * fitted[label])
                self.analysis_[part.block] = analysis = (regressor @ part.codes).T
                fitted[label] = part.rows @ analysis.T
                # At the best P, this is what all of its terms add up to.
                misfit += float(np.sum(part.codes * (part.codes - fitted[label]), dtype=float))
            self.components_ = codes.improve_atoms(self.components_)
            yield codes.cost(self.components_) + weight / 2 * misfit, codes

    def _rules(self) -> list[GlobalRule]:
        return [GlobalRule(*self._dictionary(), AnalysisEncoder(self.analysis_))]


def _reweight(coder: Floats, own_rows: Floats, share: float) -> Floats:
    """A class's columns of the ridge regressor, once all other terms count only by `share`.

    By Woodbury's identity, so that one factorisation of the data serves all classes.
    """
    if len(own_rows) < own_rows.shape[1]:
        blend = share * np.eye(len(own_rows)) + (1 - share) * own_rows @ coder
        return np.linalg.solve(blend.T, coder.T).T
    return np.linalg.solve(share * np.eye(len(coder)) + (1 - share) * coder @ own_rows, coder)
