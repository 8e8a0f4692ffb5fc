"""Joint projection and dictionary learning with low-rank regularisation and graph constraints."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags, check_random_state

from lexatom.features.mixins import FloatTransformerMixin
from lexatom.features.projection import Subspace, kernel_lda, kernel_pca
from lexatom.features.validation import check_layout
from lexatom.features.views import BRIGHTNESS, FeatureViews, candidate_views, check_views
from lexatom.models.base import Classifier
from lexatom.models.calibration import typical_gap
from lexatom.models.chain import Chain, Stage, apply_stages
from lexatom.models.encoders import LassoEncoder
from lexatom.models.jpdl import rules, sizes, tuning
from lexatom.models.jpdl.label_noise import correct_labels
from lexatom.models.jpdl.solver import JointProblem, Settings
from lexatom.models.parameters import check_choice
from lexatom.models.parts import learn_parts
from lexatom.models.record import record_training
from lexatom.models.rules import GlobalRule
from lexatom.models.training_set import TrainingSet
from lexatom.repair.estimator import CorruptionRepair
from lexatom.runtime.threads import default_jobs, single_threaded_blas
from lexatom.solvers.alternation import alternate
from lexatom.solvers.rows import class_means
from lexatom.types import Floats, Seed

Auto = Literal["auto"]

_JOINT_ROUNDS = 3  # They gained 0.4 and 2.2 points over one round, on COIL-100 and COIL-20.

_PUBLISHED: dict[str, Any] = {
    # None of our additions.
    "repair": False,
    "local_parts": False,
    "correct_labels": False,
    "views": "values",
    "kernel": "linear",
    "whiten": False,
    "ridge": 1.0,
    "rule": "global",
    # Printed in the paper.
    "low_rank_weight": 0.5,
    "joint": True,
    "max_iter": 10,
    "tol": 0.0,
    # Left to cross-validation by the paper.
    "n_components": 300,
    "alpha": 0.1,
    "test_alpha": 0.01,
    "fisher_weight": 0.05,
    "error_weight": 1.0,
    "graph_weight": 1.0,
}


@dataclass(eq=False, repr=False)
class JPDLLR(ClassNamePrefixFeaturesOutMixin, FloatTransformerMixin, Classifier):
    """Learn a projection and a low-rank sub-dictionary per class, from possibly corrupted samples.

    Samples are repaired, described and whitened into rows X. Then the orthonormal projection P,
    the unit atoms D and the codes Z lower, in turn::

        0.5 R(X P', Z, D) + alpha |Z|_1 + 0.5 fisher_weight F(Z) + low_rank_weight sum_c |D_c|_*
            + 0.5 graph_weight tr(P X' L X P') - 0.5 energy_weight |X P'|^2

    R is the discriminative reconstruction error, F the Fisher criterion, and L the normalised
    Laplacian of a graph of neighbours within each class. Whatever is "auto" is chosen from the
    training data by leave-one-out scores. After whitening, the Fisher, low-rank and graph terms
    gain no accuracy, so their default weights are 0; `published` has them all.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        Dimension of the projection (d); capped to what the data allow.
    image_shape : tuple of int, optional
        (height, width[, channels]), if the samples are images. They may then come as a stack.
    repair : bool, default=True
        Whether `CorruptionRepair` mends training samples and queries first. NaN is then missing.
    local_parts : bool, default=True
        Whether the windows of an image vote too, so that an occluder spoils only some votes.
    correct_labels : bool, default=True
        Whether to look for wrong labels, and to learn from corrected ones if there are many.
    views : str, sequence of str or "auto", default="auto"
        How samples are described; see `FeatureViews`.
    kernel : {"rbf", "linear"}, default="rbf"
        "rbf" learns the projection in the feature space of a Gaussian kernel.
    gamma : float or "auto", default="auto"
        The kernel is ``exp(-gamma |x - y|^2)``, where the mean of ``|x - y|^2`` is 2.
    whiten : bool, default=True
        Whether P acts after the within-class scatter has been whitened.
    ridge : float or "auto", default="auto"
        Added to that scatter first. Higher values trust the labels less.
    n_landmarks : int or "auto", default="auto"
        Most training samples that span the feature space. "auto" is half of the images, or a
        fifth of other samples, but from 2,048 to 4,096. From 20,480 on, those get 2,048
        if that classifies left-out samples hardly better than 1,024.
    spread : float or "auto", default="auto"
        Whitening draws training samples closer to their class than queries will be. This moves
        each back by that share, from 0 to 1, of the way to where it would lie as a query.
    n_atoms_per_class : int or "auto", default="auto"
        Capped to the size of each class. "auto" allows 32, and 1,024 in all.
    alpha : float, default=0.1
        Weight of the l1 penalty in training (lambda_1 / 2).
    fisher_weight : float, default=0
        Pulls the codes of a class together (lambda_2).
    low_rank_weight : float, default=0
        Weight of the nuclear norms (the paper's alpha / 2).
    error_weight : float, default=0.1
        Weight of the l2,1 error in the dictionary step (beta / 2).
    graph_weight : float, default=0
        Keeps neighbours of one class close under P (delta).
    energy_weight : float, default=2.0
        Rewards P for the energy that it keeps; without it P turns away from the data.
    n_neighbors : int, default=5
        Neighbours in the graph.
    joint : bool or "auto", default="auto"
        Whether P is learned with the dictionary, or keeps its start. "auto" learns it when it has
        too few dimensions to hold every class apart, or nothing was whitened.
    projection_step : {"corrected", "printed"}, default="corrected"
        "printed" is Eq. 16-17 as the paper gives it, which does not lower the objective.
    rule : {"auto", "global", "local", "linear"}, default="auto"
        "global" is Eq. 18-19. "local" codes a query over each class alone, without negative
        weights, and takes the class of least cost. "linear" is a softmax regression on what the
        code of Eq. 18 rebuilds; it suits classes that overlap or differ in size.
    test_alpha : float, default=0.1
        Weight of the l1 penalty for queries (xi / 2).
    mean_weight : float, default=0.001
        Weight of the distance to a class's mean code in the global rule (omega).
    max_iter : int or "auto", default="auto"
        Most rounds. "auto" is 3 if P is learned, and else 1.
    tol : float, default=0.001
        Stop once a round changes the objective by less than this per sample.
    n_jobs : int, optional
        Threads; all cores by default.
    random_state : int or RandomState, optional
        Draws the first atoms, and the samples that stand for a large training set.

    Attributes
    ----------
    repair_ : CorruptionRepair or None
        Its ``summary_`` says what it found.
    label_noise_ : ndarray of shape (n_classes, n_classes) or None
        If labels were corrected, the chance that a sample of each true class (row) was given
        each label (column).
    views_, gamma_, ridge_, spread_, n_components_, rule_
        What was chosen. `gamma_` is 0 for the linear kernel.
    landmarks_ : ndarray of shape (n_landmarks, n_columns) or None
        Described training samples; None for the linear kernel.
    projection_ : ndarray of shape (n_components_, n_landmarks or n_columns)
        Whitening and P in one. It acts on kernel values or on columns, less `origin_`.
    components_ : ndarray of shape (n_atoms, n_components_ + 1)
        The atoms. The last column stands for the constant `height_`, which is appended to
        projected samples; with ``whiten=False`` there is no such column.
    atom_classes_ : ndarray of shape (n_atoms,)
        Each atom's index into `classes_`.
    mean_codes_ : ndarray of shape (n_classes, n_atoms)
        The mean training code of each class.
    readout_ : ndarray of shape (n_components_ + 2, n_classes) or None
        The weights and, last, the intercepts of the linear rule.
    objective_history_ : dict of ndarray of shape (n_iter_,)
        After each round: "reconstruction", "sparsity", "fisher", "low_rank", "graph", "energy"
        and their "total".
    held_out_, held_out_scores_ : ndarray
        Training samples, and the class scores that they get as if they had been left out.

    References
    ----------
    Foroughi, Ray and Zhang, "Joint projection and dictionary learning using low-rank
    regularization and graph constraints", arXiv 1603.07697, 2016.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = JPDLLR(n_components=5, image_shape=(8, 8), random_state=0).fit(X[:300], y[:300])
    >>> model.transform(X[300:]).shape
    (1497, 5)
    """

    n_components: int | Auto = "auto"
    _: KW_ONLY
    image_shape: tuple[int, ...] | None = None
    repair: bool = True
    local_parts: bool = True
    correct_labels: bool = True
    views: str | Sequence[str] = "auto"
    kernel: Literal["rbf", "linear"] = "rbf"
    gamma: float | Auto = "auto"
    whiten: bool = True
    ridge: float | Auto = "auto"
    n_landmarks: int | Auto = "auto"
    spread: float | Auto = "auto"
    n_atoms_per_class: int | Auto = "auto"
    alpha: float = 0.1
    fisher_weight: float = 0.0
    low_rank_weight: float = 0.0
    error_weight: float = 0.1
    graph_weight: float = 0.0
    energy_weight: float = 2.0
    n_neighbors: int = 5
    joint: bool | Auto = "auto"
    projection_step: Literal["corrected", "printed"] = "corrected"
    rule: Literal["auto", "global", "local", "linear"] = "auto"
    test_alpha: float = 0.1
    mean_weight: float = 0.001
    max_iter: int | Auto = "auto"
    tol: float = 1e-3
    n_jobs: int | None = None
    random_state: Seed = None

    @classmethod
    def published(cls, **parameters: Any) -> Self:
        """The paper's method with corrected updates and no additions; `parameters` override."""
        return cls(**(_PUBLISHED | parameters))

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn from raw samples X of shape (n_samples, n_features) and their labels y.

        `sample_weight` weighs the whitening and the linear rule, which "auto" then takes. Samples
        with the same number in `groups` are held out together.
        """
        self._check_choices()
        given = self._read(X, y, groups, sample_weight)
        training, rng = given, check_random_state(self.random_state)
        sizes.check_size(given.labels, self.n_atoms_per_class)
        with default_jobs(self.n_jobs):
            conditioning: dict[str, Stage] = {}
            if self.repair:
                n_per_class = len(given.labels) / len(self.classes_)
                repair = CorruptionRepair.for_classifier(self.image_shape, n_per_class)
                conditioning["repair"] = repair
                training = training._replace(samples=repair.fit_rows(training.samples))

            tuned, describer, rows = self._describe(training, rng)

            correction = None
            if self.correct_labels:
                correction = correct_labels(rows, training.labels, training.groups, tuned, rng)
            if correction:
                training = training._replace(labels=correction.labels)
                tuned, describer, rows = self._describe(training, rng)
            self.ridge_ = tuned.ridge

            draw = sizes.draw_dictionary_rows(training, self.n_atoms_per_class, rng)
            space, n_components = self._whiten(rows, training, draw, tuned.gamma)
            lift = space.lift(n_components)

            with single_threaded_blas():  # Many small products, on our own threads.
                space, paper = self._learn(space, draw, n_components, rows.dtype)

                names = sizes.candidate_rules(self.rule, draw)
                rule, tested, scores = rules.choose_rule(
                    names, paper, draw, space, lift, self.spread_
                )

                parts = None
                if self.local_parts:
                    parts, scores = learn_parts(training, self.image_shape, tested, scores)

        stages: dict[str, Stage] = {"describe": describer, "project": space.projection}
        self.chain_ = Chain(conditioning, stages | {"lift": lift}, rule, parts)
        if correction:
            scale = typical_gap(scores) / typical_gap(correction.scores)
            tested, scores = correction.tested, (scale * correction.scores).astype(scores.dtype)
        record = record_training(given, rows, tested, scores)
        noise = correction.noise if correction else None
        self._calibrate(replace(record, comparison={"describe": describer}, label_noise=noise))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Project raw samples to `n_components_` dimensions."""
        samples = check_layout(self, X, reset=False)
        stages = {name: self.chain_.projection[name] for name in ("describe", "project")}
        return self.map_conditioned(samples, lambda rows: apply_stages(stages, rows))

    def _check_choices(self) -> None:
        check_choice("kernel", self.kernel, ("rbf", "linear"))
        check_choice("joint", self.joint, (True, False, "auto"))
        check_choice("rule", self.rule, ("auto", *rules.RULES))
        check_choice("projection_step", self.projection_step, ("corrected", "printed"))
        is_share = isinstance(self.spread, Real) and 0 <= float(self.spread) <= 1
        if not is_share and self.spread != "auto":
            raise ValueError(f"spread must be 'auto' or from 0 to 1, not {self.spread!r}.")

    def _describe(
        self, training: TrainingSet, rng: np.random.RandomState
    ) -> tuple[tuning.Conditioning, FeatureViews, Floats]:
        """Choose the views, `gamma` and `ridge`, and describe the samples."""
        centre = self.whiten or self.kernel == "rbf"
        describer = partial(FeatureViews, image_shape=self.image_shape, centre=centre)
        options: list[tuple[str, ...]]
        if isinstance(self.views, str) and self.views == "auto":
            names = candidate_views(training.samples, self.image_shape)
            options = [(name,) for name in names + [BRIGHTNESS] * ("shades" in names)]
        else:
            options = [tuple(check_views(self.views, self.image_shape))]
        tuned = tuning.choose_conditioning(
            training,
            {views: describer(views) for views in options},
            _options(self.gamma, tuning.GAMMAS) if self.kernel == "rbf" else (0.0,),
            _options(self.ridge, tuning.RIDGES),
            rng,
        )
        chosen = describer(tuned.views)
        return tuned, chosen, chosen.fit_rows(training.samples)

    def _whiten(
        self, rows: Floats, training: TrainingSet, draw: sizes.Draw, gamma: float
    ) -> tuple[Subspace, int]:
        """The subspace in which P is learned, and the dimension of P."""
        n_classes, are_images = len(self.classes_), self.image_shape is not None
        dimensions = sizes.candidate_dimensions(self.n_components, n_classes, whiten=self.whiten)
        landmarks = sizes.candidate_landmarks(
            draw.labels, self.n_landmarks, len(rows), are_images=are_images
        )
        if not self.whiten:
            space = kernel_pca(rows[draw.rows], rows[draw.rows[landmarks[-1]]], gamma)
            size, self.spread_ = tuning.choose_shape(space, draw, dimensions, (0.0,))
            return space, size
        room = sizes.count_directions(max(dimensions))
        span = partial(
            kernel_lda,
            rows,
            training.labels,
            draw.rows,
            weights=sizes.sample_weights(training),
            groups=training.groups,
            gamma=gamma,
            ridge=self.ridge_,
            n_directions=room,
        )
        space = tuning.grow_subspace(span, landmarks, draw.labels)
        spreads = _options(self.spread, sizes.candidate_spreads(draw, are_images=are_images))
        size, self.spread_ = tuning.choose_shape(space, draw, dimensions, spreads)
        # Where classes overlap, mere variance would draw P away from what parts them.
        return space.damped(max(size, n_classes - 1)), size

    def _learn(
        self, space: Subspace, draw: sizes.Draw, n_components: int, dtype: DTypeLike
    ) -> tuple[Subspace, GlobalRule]:
        """The subspace after P, and the paper's rule over the sub-dictionaries."""
        n_classes = len(self.classes_)
        has_choice = n_components < n_classes - 1 or not self.whiten
        joint = has_choice if self.joint == "auto" else self.joint
        n_rounds = (_JOINT_ROUNDS if joint else 1) if self.max_iter == "auto" else self.max_iter
        settings = Settings(
            alpha=self.alpha,
            fisher_weight=self.fisher_weight,
            low_rank_weight=self.low_rank_weight,
            error_weight=self.error_weight,
            graph_weight=self.graph_weight,
            energy_weight=self.energy_weight,
            n_neighbors=self.n_neighbors,
            joint=joint,
            projection_step=self.projection_step,
        )
        coordinates, lift = space.coordinates(self.spread_), space.lift(n_components)
        problem = JointProblem(coordinates, draw.labels, draw.sources, n_components, lift, settings)
        _, self.objective_history_ = alternate(
            problem.rounds(),
            "Learning the projection and dictionary",
            max_iter=n_rounds,
            tol=self.tol,
            scale=len(coordinates),
        )
        self.n_iter_ = len(self.objective_history_["total"])
        self.mean_codes_ = class_means(problem.codes, draw.labels, n_classes).astype(dtype)
        dictionary = problem.atoms.astype(dtype), problem.atom_classes, n_classes
        encoder = LassoEncoder(self.test_alpha)
        rule = GlobalRule(*dictionary, encoder, self.mean_codes_, self.mean_weight)
        return space.mapped(problem.projection), rule

    label_noise_ = property(lambda self: self.record_.label_noise)
    repair_ = property(lambda self: self.chain_.conditioning.get("repair"))
    describer_ = property(lambda self: self.chain_.projection["describe"])
    views_ = property(lambda self: self.describer_.views)
    gamma_ = property(lambda self: self.chain_.projection["project"].gamma)
    landmarks_ = property(lambda self: self.chain_.projection["project"].landmarks)
    origin_ = property(lambda self: self.chain_.projection["project"].origin)
    projection_ = property(lambda self: self.chain_.projection["project"].directions)
    n_components_ = property(lambda self: len(self.projection_))
    height_ = property(lambda self: self.chain_.projection["lift"].height)
    components_ = property(lambda self: self.chain_.rule.atoms)
    atom_classes_ = property(lambda self: self.chain_.rule.atom_classes)
    readout_ = property(lambda self: vars(self.chain_.rule).get("readout"))

    @property
    def rule_(self) -> str:
        return next(name for name, kind in rules.RULES.items() if type(self.chain_.rule) is kind)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = bool(self.repair)
        return tags


def _options(setting: Any, automatic: tuple[Any, ...]) -> tuple[Any, ...]:
    return automatic if setting == "auto" else (setting,)
