"""The space in which the hypergraph is built and the dictionary learned."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from lexatom.features.conditioning import Conditioner, are_measurements
from lexatom.features.projection import KernelProjection, Lift
from lexatom.features.tables import ColumnScaler, Imputer, is_table
from lexatom.features.views import FeatureViews, candidate_views
from lexatom.graphs.neighbours import nearest_neighbours
from lexatom.models.chain import Stage, apply_stages
from lexatom.models.labels import UNLABELLED
from lexatom.models.sampling import rank_in_class
from lexatom.models.selection import paired_lead
from lexatom.repair.estimator import CorruptionRepair
from lexatom.runtime.threads import map_chunks
from lexatom.solvers.pca import principal_directions
from lexatom.solvers.rows import drawn, squared_lengths, unit_rows
from lexatom.types import Floats, Indices, Mask

_MAX_STATISTICS_ROWS = 8192
_IMPUTER_VALUES = 2**18  # Its medians take a sort.
_CHUNK_ROWS = 1024
_PROBES = 512
_TESTED_TOGETHER = 5
_MOST_FOREST_COLUMNS = 256  # On wider signals, such as embeddings, planes do better than trees.
_STRAY_NEGATIVE_SHARE = 0.05
_SHAPE_VIEWS, _LIGHTING_PROOF_VIEWS = ("pixels", "edges", "strokes"), ("contrast",)
_CLEAR_LEAD = 2.5  # Standard errors of a sign test.

# These were chosen on UC Merced, RSSCN7, USPS and the development half of the breadth benchmark.
_SCATTERED, _MANIFOLD = 0.64, 0.76  # Mean cosines between neighbours.
_FEWEST_COMPONENTS, _MOST_COMPONENTS, _ROWS_PER_COMPONENT = 32, 256, 3
_LEVELLED_DIRECTIONS, _LEAST_FLOOR = 12, 0.1  # The second on infrared spectra.
# Times the length of a typical row. Signals are compared by direction, and tables by position.
_SIGNAL_HEIGHT, _TABLE_HEIGHT = 0.1, 1.0


class Space(NamedTuple):
    """The stages from raw samples to unit rows, and the training samples on their way through."""

    #: They give complete samples, whose columns are still the raw ones.
    conditioning: dict[str, Stage]
    projection: dict[str, Stage]
    #: The conditioned samples, if they are narrow enough for a forest.
    samples: Floats | None
    rows: Floats
    locality: float
    #: The repaired samples, if they are images.
    images: Floats | None = None

    @property
    def stages(self) -> dict[str, Stage]:
        return self.conditioning | self.projection

    @property
    def kind(self) -> str:
        if "scale" in self.conditioning:
            return "table"
        return "wide signal" if self.samples is None else "narrow signal"

    @property
    def is_whitened(self) -> bool:
        """Whether the columns of the rows are principal directions, strongest first."""
        return "whiten" in self.projection

    @property
    def is_lifted(self) -> bool:
        lift = self.projection.get("lift")
        return isinstance(lift, Lift) and lift.height > 0

    def coordinates(self, chosen: Indices) -> Floats:
        """Some rows as they were before the `Lift`, up to a common factor."""
        rows = self.rows[chosen]
        return rows[:, :-1] / rows[:, -1:] if self.is_lifted else rows


def learn_space(
    X: Floats,
    labels: Indices,
    *,
    image_shape: tuple[int, ...] | None,
    n_jobs: int | None = None,
    repair: bool = True,
    views: str | Sequence[str] | None = "auto",
    power: float | Literal["auto"] = "auto",
    n_components: int | Literal["auto"] | None = "auto",
    whiten: bool = True,
) -> Space:
    """The space of the samples X, of which none need have a label. `DLDL` has the parameters."""

    def run(stages: dict[str, Stage], X: Floats) -> Floats:
        parts = map_chunks(lambda rows: apply_stages(stages, X[rows]), len(X), _CHUNK_ROWS, n_jobs)
        return np.vstack(parts)

    conditioning: dict[str, Stage] = {}
    if repair and image_shape is not None:
        conditioning["repair"] = repairer = CorruptionRepair(
            image_shape, regions="none", n_jobs=n_jobs
        )
        X = repairer.fit_rows(X)
    if isinstance(views, str) and views == "auto":
        views = _choose_views(X, labels, image_shape)
    if image_shape is None:
        test = (is_table if power == "auto" else are_measurements) if whiten and not views else None
        conditioning = _column_stages(drawn(X, _MAX_STATISTICS_ROWS), repair, test)
        X = run(conditioning, X) if "scale" in conditioning or np.isnan(X.min()) else X
    sample = drawn(X, _MAX_STATISTICS_ROWS)
    size = _choose_size(labels) if n_components == "auto" else n_components
    if "scale" in conditioning:
        projection, locality = _table_stages(sample, size), 1.0
    else:
        describer = views and FeatureViews(views, image_shape=image_shape, n_jobs=n_jobs)
        projection, sample = _signal_stages(sample, describer or None, power, size, whiten)
        locality = measure_locality(sample, n_jobs)
    is_narrow = whiten and image_shape is None and X.shape[1] <= _MOST_FOREST_COLUMNS
    samples = X.copy() if is_narrow or "scale" in conditioning else None
    images = None if image_shape is None else X
    return Space(conditioning, projection, samples, run(projection, X), locality, images)


def _column_stages(
    X: Floats, fill: bool, is_tabular: Callable[[Floats], bool] | None
) -> dict[str, Stage]:
    """Fill in the gaps, and if the samples are a table, put its columns on one scale."""
    stages: dict[str, Stage] = {}
    if fill:
        stages["fill"] = Imputer.learn(drawn(X, max(_IMPUTER_VALUES // X.shape[1], _PROBES)))
    if is_tabular and is_tabular(apply_stages(stages, X)):
        if isinstance(imputer := stages.get("fill"), Imputer):
            imputer.flag_gaps(X)
        stages["scale"] = ColumnScaler.learn(apply_stages(stages, X))
    return stages


def _table_stages(sample: Floats, size: int | None) -> dict[str, Stage]:
    """Standardised columns stay as they are, unless there are too many."""
    stages: dict[str, Stage] = {}
    if size is not None and size < sample.shape[1]:
        directions = principal_directions(sample, size)
        stages["reduce"] = KernelProjection(None, 0.0, sample.mean(axis=0), directions)
    return stages | {"lift": _lift(apply_stages(stages, sample), _TABLE_HEIGHT)}


def _signal_stages(
    sample: Floats,
    describer: FeatureViews | None,
    power: float | Literal["auto"],
    size: int | None,
    whiten: bool,
) -> tuple[dict[str, Stage], Floats]:
    """The stages, and the sample as unit rows that are centred but not yet whitened."""
    stages: dict[str, Stage] = {}
    conditioner = Conditioner(n_components=None if whiten else size)
    if describer is None:
        conditioner.set_params(power=_choose_power(sample) if power == "auto" else power)
    else:
        stages["describe"], sample = describer, describer.fit_rows(sample)
        conditioner.set_params(standardise=False)
    stages["condition"], sample = conditioner, conditioner.fit_rows(sample)
    if not whiten:
        return stages, sample
    # The few strongest directions tend to hold lighting or style, and would decide who is whose
    # neighbour. They are levelled, and the weak ones left as they are.
    origin = sample.mean(axis=0)
    directions = principal_directions(sample - origin, size or sample.shape[1])
    coordinates = (sample - origin) @ directions.T
    energies = np.mean(coordinates**2, axis=0)
    floor = max(_LEAST_FLOOR * energies.mean(), energies[: _LEVELLED_DIRECTIONS + 1][-1], 1e-12)
    scales = (energies + floor) ** -0.5
    stages["whiten"] = KernelProjection(None, 0.0, origin, directions * scales[:, None])
    stages["lift"] = _lift(coordinates * scales, _SIGNAL_HEIGHT)
    return stages, unit_rows(coordinates)


def _lift(points: Floats, height: float) -> Lift:
    return Lift(height * float(np.sqrt(squared_lengths(points).mean())) or 1.0)


def measure_locality(rows: Floats, n_jobs: int | None) -> float:
    """From 0, where even neighbours are far apart, to 1, where the rows trace dense manifolds.

    Deep embeddings are of the first kind, and best split by planes. Pixels are of the second, and
    best split along the gaps in their graph.
    """
    distances = nearest_neighbours(rows, 11, drawn(rows, _PROBES), n_jobs=n_jobs)[1][:, 1:]
    return float(np.interp(1 - distances.mean() / 2, [_SCATTERED, _MANIFOLD], [0, 1]))


def _choose_size(labels: Indices) -> int:
    """Directions that only single samples span hold noise, and no query would share them."""
    n_counted = len(labels) + int(np.count_nonzero(labels != UNLABELLED))
    fewest = max(_FEWEST_COMPONENTS, 2 * (int(labels.max()) + 1))
    return min(max(n_counted // _ROWS_PER_COMPONENT, fewest), _MOST_COMPONENTS)


def _choose_power(X: Floats) -> float:
    """Roots tame intensities and rectified activations. Of signed values they magnify noise."""
    return 0.5 if np.count_nonzero(X < 0) < _STRAY_NEGATIVE_SHARE * X.size else 1.0


def _choose_views(
    X: Floats, labels: Indices, image_shape: tuple[int, ...] | None
) -> tuple[str, ...] | None:
    """Views of shape, unless the labels show that lighting hides who is like whom."""
    if image_shape is None or not set(_SHAPE_VIEWS) <= set(candidate_views(X, image_shape)):
        return None
    labelled = np.flatnonzero(labels != UNLABELLED)
    ranks = rank_in_class(labels[labelled])  # Several labels of a class, or none is like another.
    tested = labelled[np.lexsort((labels[labelled], ranks // _TESTED_TOGETHER))][:_PROBES]
    if len(tested) < 2:
        return _SHAPE_VIEWS

    def has_like_neighbour(views: tuple[str, ...]) -> Mask:
        rows = unit_rows(FeatureViews(views, image_shape=image_shape).fit_rows(X[tested]))
        return labels[tested[nearest_neighbours(rows, 1, n_jobs=1)[0][:, 0]]] == labels[tested]

    lead = paired_lead(has_like_neighbour(_LIGHTING_PROOF_VIEWS), has_like_neighbour(_SHAPE_VIEWS))
    return _LIGHTING_PROOF_VIEWS if lead > _CLEAR_LEAD else _SHAPE_VIEWS
