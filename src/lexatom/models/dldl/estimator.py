"""Dynamic label dictionary learning."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from lexatom.features.projection import KernelProjection
from lexatom.models.chain import Chain, Stage
from lexatom.models.dldl.alternation import Weights, rounds
from lexatom.models.dldl.ensemble import Ensemble, FirstGuess, SharpenedLabels
from lexatom.models.dldl.label_rules import FixedLabels, LabelRule, PublishedRule, SoftLabels
from lexatom.models.dldl.part_images import PartImages
from lexatom.models.dldl.pool import Pool, by_locality
from lexatom.models.dldl.rules import CodeRule, SharedDictionary
from lexatom.models.dldl.space import Space, learn_space
from lexatom.models.dldl.transductive import (
    TransductiveClassifier,
    calibrate_pool,
    check_prior,
    check_size,
)
from lexatom.models.labels import UNLABELLED, encode_labels
from lexatom.models.parameters import check_choice
from lexatom.models.record import TrainingSet, record_training
from lexatom.models.sampling import choose_sample
from lexatom.runtime.state import forget_derived
from lexatom.runtime.threads import default_jobs, single_threaded_blas
from lexatom.solvers.alternation import alternate
from lexatom.solvers.dictionary.atoms import first_atoms
from lexatom.types import Floats, Indices, Seed

_PUBLISHED_RULES: dict[str, type[PublishedRule]] = {"soft": SoftLabels, "fixed": FixedLabels}
_CODE_WEIGHTS = (0.3, 1.0)  # At locality 0 and 1.
_PUBLISHED: dict[str, Any] = {
    # None of our additions.
    "label_update": "soft",
    "positive": False,
    "refine_graph": False,
    "power": 1.0,
    "n_components": None,
    "whiten": False,
    "repair": False,
    "views": None,
    "local_parts": False,
    "n_sampled": None,
    # The same for both data sets.
    "alpha": 2**-4,
    "n_neighbors": 10,
    "max_iter": 30,
}
_PRINTED_WEIGHTS: dict[str, dict[str, Any]] = {
    "ucm": {"label_weight": 2**-4, "graph_weight": 2.0**2},
    "rsscn7": {"label_weight": 2**-10, "graph_weight": 2.0**6},
}


@dataclass(eq=False, repr=False)
class DLDL(TransductiveClassifier):
    """Label a collection from a few labels, by dictionary learning over a hypergraph.

    In `y`, -1, NaN, None and "" mark the samples that have no label. Their labels are guessed,
    and the guesses shape the codes and the atoms, which in turn improve the guesses. Hidden labels
    weigh the result against a linear discriminant and a forest that see the given labels only.

    Parameters
    ----------
    n_atoms : int, default=200
        Size of the dictionary, capped at the number of distinct samples.
    alpha : float, default=0.05
        Weight of the l1 penalty; the paper's alpha.
    positive : bool, default=True
        Whether codes must not be negative, so that each atom stands for a region.
    graph_weight, label_weight : float, default=0.3
        How much the hypergraph and the labels act on the codes; the paper's delta and beta.
    code_weight : float or "auto", default="auto"
        Length of a code beside its unit row, in the classifier of the sharpened labels. "auto"
        goes from 0.3 to 1 with `locality_`, and fades below two samples per atom. 0 leaves the
        dictionary out of the decision.
    label_update : {"sharpened", "soft", "fixed"}, default="sharpened"
        Our label block, the paper's F step (Eq. 8), or its ablation without one (Eq. 14).
    class_prior : dict, array-like or "uniform", optional
        The classes' shares of the training samples, by label or in the order of `classes_`, for
        the sharpened labels. Estimated by default.
    n_neighbors : int, default=8
        Neighbours in each edge of the hypergraph.
    refine_graph : bool, default=True
        Whether to reweight and denoise the rows before finding neighbours, and favour mutual ones.
    power, n_components : default="auto"
        As in `Conditioner`. "auto" takes square roots unless the values are signed, and keeps a
        direction for every third sample (labelled ones count twice), from 32 to 256.
    whiten : bool, default=True
        Whether to centre signals and damp their strongest directions, and to tame and standardise
        the columns of a table. Without it, rows are only what `Conditioner` makes of them.
    image_shape : tuple of int, optional
        ``(height, width[, channels])``, if the samples are images.
    repair : bool, default=True
        Whether `CorruptionRepair` mends images first, and NaN is filled in, in images or not.
    views : str, sequence of str or None, default="auto"
        How samples are described, in place of `power`; see `FeatureViews`. "auto" describes
        images by their gradients too, and leaves other samples as they are.
    local_parts : bool, default=True
        Whether windows of new images vote too, which helps where part of an image is hidden.
    n_sampled : int or None, default=4096
        Most samples that the atoms and the calibration are learned from. All get a label.
    max_iter : int, default=6
        Most rounds of the S, D, B and F steps.
    tol : float, default=1e-4
        Stop when a round changes the objective by less than this share.
    n_jobs : int, optional
        Threads; all cores by default.
    random_state : int, RandomState or None
        Draws the first atoms.

    Attributes
    ----------
    transduction_ : ndarray of shape (n_samples,)
        The label of each training sample; a given one is kept.
    label_distributions_ : ndarray of shape (n_samples, n_classes)
        Calibrated probabilities of those labels.
    class_prior_ : ndarray of shape (n_classes,)
        The classes' shares of `transduction_`.
    learner_weights_ : dict
        The weight in the scores of the "linear" discriminant, of any "forest" and "propagation",
        and of the "dynamic" labels. "dominated" ones take the largest class to be larger still.
    components_ : ndarray of shape (n_atoms, n_columns)
        The atoms, in the space of `pool_rows_`.
    objective_history_ : dict of ndarray
        Each term of the objective, and their "total", after each of the `n_iter_` rounds.
    pool_rows_, pool_codes_, pool_scores_ : arrays
        The conditioned training samples, their codes, and their class scores. Of each set of
        copies there is one; `record_.rows` says which.
    pool_samples_, part_images_
        What `refit` needs for the forest and for the local parts, or None.
    repair_, describer_, conditioner_, whitener_
        The steps of that conditioning, in order; None where one is left out. `chain_` has all.
    hypergraph_ : sparse array of shape (n_samples, n_samples)
        How much each sample (row) belongs to the edge around each other (column).
    locality_ : float
        From 0, where even neighbours are far apart, to 1, where samples trace dense manifolds.
    held_out_, held_out_scores_, held_out_pool_scores_ : ndarray
        Labelled samples, and their scores as queries and in the pool while their label is hidden.
    """

    n_atoms: int = 200
    _: KW_ONLY
    alpha: float = 0.05
    positive: bool = True
    graph_weight: float = 0.3
    label_weight: float = 0.3
    code_weight: float | Literal["auto"] = "auto"
    label_update: Literal["sharpened", "soft", "fixed"] = "sharpened"
    class_prior: Any = None
    n_neighbors: int = 8
    refine_graph: bool = True
    power: float | Literal["auto"] = "auto"
    n_components: int | Literal["auto"] | None = "auto"
    whiten: bool = True
    image_shape: tuple[int, ...] | None = None
    repair: bool = True
    views: str | Sequence[str] | None = "auto"
    local_parts: bool = True
    n_sampled: int | None = 4096
    max_iter: int = 6
    tol: float = 1e-4
    n_jobs: int | None = None
    random_state: Seed = None

    @classmethod
    def published(cls, data: Literal["ucm", "rsscn7"] = "ucm", **parameters: Any) -> Self:
        """The paper's method, with its weights for UC Merced or RSSCN7; `parameters` override."""
        check_choice("data", data, _PRINTED_WEIGHTS)
        return cls(**(_PUBLISHED | _PRINTED_WEIGHTS[data] | parameters))

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from raw samples X of shape (n_samples, n_features) and their few labels y.

        `sample_weight` says how much each label counts. Samples of one of the `groups` are held out
        together.
        """
        training = self._read(X, y, groups, sample_weight)
        self._check_labels(self.classes_, training.labels)
        space = learn_space(
            training.samples,
            training.labels,
            image_shape=self.image_shape,
            n_jobs=self.n_jobs,
            repair=self.repair,
            views=self.views,
            power=self.power,
            n_components=self.n_components,
            whiten=self.whiten,
        )
        self.pool_rows_, self.locality_ = space.rows, space.locality
        self.pool_samples_, self.part_images_ = space.samples, None
        if self.local_parts and space.images is not None:
            self.part_images_ = PartImages.choose(space.images, training.labels)
        # Where most samples are atoms, their codes are unlike those of queries.
        fading = np.interp(len(space.rows) / self.n_atoms, (1, 2), (0, 1))
        automatic = fading * by_locality(self.locality_, _CODE_WEIGHTS)
        self.code_weight_ = float(automatic if self.code_weight == "auto" else self.code_weight)
        # The products are small, so BLAS's threads would cost more than they save.
        with default_jobs(self.n_jobs), single_threaded_blas():
            pool = self._pool(space, training.weights)
            self.hypergraph_ = pool.incidence
            first = self._first_guess(pool, training)
            dictionary, self.pool_codes_ = self._learn_dictionary(pool, training.labels, first)
            self._label(pool.with_codes(self.pool_codes_), training, first, dictionary)
        return self

    def refit(self, y: ArrayLike) -> Self:
        """Learn new labels for the same samples, from the kept hypergraph, atoms and codes.

        Labels may be added, changed or removed, and so may classes. They all count alike.
        """
        check_is_fitted(self)
        record, chain = self.record_, self.chain_
        classes, given = encode_labels(y, len(record.given), partial=True)
        training = record.relabelled(self.pool_rows_, given)
        self._check_labels(classes, training.labels)
        self.classes_ = classes
        forget_derived(self)
        kept = self.pool_samples_, self.pool_rows_, self.locality_
        with default_jobs(self.n_jobs), single_threaded_blas():
            space = Space(chain.conditioning, chain.projection, *kept)
            pool = self._pool(space, None, self.hypergraph_).with_codes(self.pool_codes_)
            self._label(pool, training, self._first_guess(pool, training), self._dictionary)
        return self

    def _check_labels(self, classes: Any, labels: Indices) -> None:
        check_choice("label_update", self.label_update, ("sharpened", *_PUBLISHED_RULES))
        check_prior(self.class_prior, classes)
        check_size(len(labels), len(classes))

    def _pool(self, space: Space, weights: Floats | None, incidence: Any = None) -> Pool:
        if weights is not None and self.label_update != "sharpened":
            raise ValueError('Only label_update="sharpened" can honour an uneven sample_weight.')
        return Pool(
            space,
            self.n_neighbors,
            len(self.classes_),
            refine_graph=self.refine_graph,
            weights=weights,
            incidence=incidence,
            code_weight=self.code_weight_,
        )

    def _first_guess(self, pool: Pool, training: TrainingSet) -> FirstGuess | None:
        """The paper's rules start from the labels alone, and have none."""
        if self.label_update != "sharpened":
            return None
        labels, prior = training.labels, check_prior(self.class_prior, self.classes_)
        return FirstGuess(pool, labels, training.groups, self._sample(labels), prior)

    def _learn_dictionary(
        self, pool: Pool, labels: Indices, first: FirstGuess | None
    ) -> tuple[SharedDictionary, Any]:
        """The S, D, B and F steps on a sample of the rows. Returns every row's code too."""
        sample = self._sample(labels)
        rule: LabelRule = (
            SharpenedLabels(first)
            if first
            else _PUBLISHED_RULES[self.label_update](pool.part(sample), labels[sample])
        )
        atoms = first_atoms(rule.pool.rows, self.n_atoms, check_random_state(self.random_state))
        codes = SharedDictionary(atoms, self.alpha, self.positive).encode(rule.pool.rows)
        weights = Weights(self.alpha, self.graph_weight, self.label_weight, self.positive)
        (atoms, codes), self.objective_history_ = alternate(
            rounds(rule, atoms, codes, weights),
            "Learning the dictionary",
            max_iter=self.max_iter,
            tol=self.tol,
        )
        self.n_iter_ = len(self.objective_history_["total"])
        dictionary = SharedDictionary(atoms, self.alpha, self.positive)
        if first or len(sample) < len(labels):
            # Coded as queries are, so that the codes do not carry the guesses made so far.
            codes = dictionary.encode(pool.rows, sparse_output=True)
        return dictionary, codes

    def _label(
        self,
        pool: Pool,
        training: TrainingSet,
        first: FirstGuess | None,
        dictionary: SharedDictionary,
    ) -> None:
        """Settle the labels on the final codes, make the rule for queries, and calibrate both."""
        space, labels = pool.space, training.labels
        if first:
            rows = first.sampled_pool.rows
            atoms = first_atoms(rows, len(dictionary.atoms), np.random.default_rng(0))
            ensemble = Ensemble(pool, first, replace(dictionary, atoms=atoms).encode(rows))
            outcome, self.learner_weights_ = ensemble.outcome(), ensemble.weights
            self.chain_ = ensemble.chain(dictionary)
        else:
            rule = _PUBLISHED_RULES[self.label_update](pool, labels)
            sample = self._sample(labels)
            codes = dictionary.encode(pool.rows[sample])
            outcome, classifier = rule.outcome(training.groups, sample, codes)
            self.learner_weights_ = {"dynamic": 1.0}
            self.chain_ = Chain(
                space.conditioning, space.projection, CodeRule(dictionary, classifier)
            )
        if self.part_images_ is not None:
            guesses = np.where(labels == UNLABELLED, outcome.pool_scores.argmax(axis=1), labels)
            self.chain_.parts = self.part_images_.learn(
                training._replace(labels=guesses), self.image_shape, self.chain_.rule, pool.rows
            )
        self.pool_scores_ = outcome.pool_scores
        probabilities, temperature = calibrate_pool(outcome, labels, training.groups)
        record = record_training(
            training,
            pool.rows,
            outcome.held_out,
            outcome.held_out_scores,
            held_out_pool_scores=outcome.held_out_pool_scores,
            pool_probabilities=probabilities,
        )
        self._calibrate(replace(record, comparison=space.projection), temperature)

    def _sample(self, labels: Indices) -> Indices:
        return choose_sample(labels, self.n_sampled or len(labels))

    @property
    def _dictionary(self) -> SharedDictionary:
        return cast(CodeRule, self.chain_.rule).dictionary

    @property
    def components_(self) -> Floats:
        return self._dictionary.atoms

    @property
    def held_out_pool_scores_(self) -> Floats | None:
        return self.record_.held_out_pool_scores

    @property
    def repair_(self) -> Stage | None:
        return self.chain_.conditioning.get("repair")

    @property
    def describer_(self) -> Stage | None:
        return self.chain_.projection.get("describe")

    @property
    def conditioner_(self) -> Stage | None:
        return self.chain_.projection.get("condition")

    @property
    def whitener_(self) -> Floats | None:
        stage = self.chain_.projection.get("whiten")
        return stage.directions if isinstance(stage, KernelProjection) else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = bool(self.repair)
        return tags
