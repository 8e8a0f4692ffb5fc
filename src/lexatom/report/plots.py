"""The figures of the report. Each draws on the Matplotlib axis it is given, and returns it."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from lexatom.report.atoms import busiest_atoms
from lexatom.report.layout import choose_mapped, class_centres, lay_out
from lexatom.report.style import ACCENT, MUTED, WARNING, class_colours, short
from lexatom.report.thumbnails import as_pictures, tinted
from lexatom.trust.access import classifier_of, predict_labels, unwrap
from lexatom.trust.explanation import Explanation
from lexatom.trust.review import Review
from lexatom.types import Mask

MAX_CONFUSED = 25
MAX_NAMED = 30

_BINS = np.linspace(0, 1, 21).tolist()


def plot_confusion(review: Review, *, ax: Axes | None = None) -> Axes:
    """Given labels against what the model says without their help.

    Shades are shares of a row. Of more than 25 classes, the 25 with the most mistakes are drawn.

    Parameters
    ----------
    review : Review
        From `review` with labels.
    ax : matplotlib.axes.Axes, optional
        By default, that of a new pyplot figure. The same holds for the other plots.
    """
    tested = is_tested(review)
    if not tested.any():
        raise ValueError("No label could be tested. Give `review` at least two labels per class.")
    pairs = np.array([review.label[tested], review.predicted[tested]], object).astype(str)
    names, places = _ranked_names(pairs, review.classes)
    mistakes = np.bincount(places[:, places[0] != places[1]].ravel(), minlength=len(names))
    kept = np.sort(np.argsort(-mistakes, kind="stable")[:MAX_CONFUSED])
    counts = np.array([np.bincount(places[1, places[0] == k], minlength=len(names)) for k in kept])
    shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[:, kept]
    ax = _axis(ax)
    ax.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1.15, interpolation="nearest")
    size = min(9, 330 / len(kept) / max(2.5, len(str(counts.max()))))
    for row, column in zip(*np.nonzero(shares), strict=True):
        colour = "white" if shares[row, column] > 0.45 else "black"
        count = str(counts[row, kept[column]])
        ax.text(column, row, count, ha="center", va="center", color=colour, fontsize=size)
    ticks, labels = range(len(kept)), list(map(short, names[kept]))
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, labels, parse_math=False, **(slant if max(map(len, labels)) > 3 else {}))
    ax.set_yticks(ticks, labels, parse_math=False)
    ax.set(xlabel="predicted", ylabel="given")
    return ax


def plot_confidence(review: Review, *, ax: Axes | None = None) -> Axes:
    """A histogram of the model's confidence, split by what became of the predictions.

    It covers the samples without a label, or, if there are none, the tested labels.
    """
    confidence, is_open = review.probabilities.max(axis=1), review.source == "predicted"
    shown = is_open if is_open.any() else is_tested(review)
    is_odd = review.status == "novel" if is_open.any() else review.label != review.predicted
    names = ["familiar", "novel"] if is_open.any() else ["agrees with the label", "disagrees"]
    parts = [confidence[shown & ~is_odd], confidence[shown & is_odd]]
    ax = _axis(ax)
    ax.hist(parts, _BINS, stacked=True, color=[ACCENT, WARNING], label=names, rwidth=0.9)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel="confidence", ylabel="samples", xlim=(0, 1))
    ax.legend(frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return ax


def plot_map(
    model: Any, X: ArrayLike, labels: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """A t-SNE map of about 1,200 samples at most, as the model describes them.

    Parameters
    ----------
    model : classifier
        Any of lexatom's, fitted, or a Pipeline that ends in one.
    X : array-like
        Raw samples.
    labels : array-like of shape (n_samples,), optional
        What the colours stand for; the predictions by default.
    """
    classifier, rows = unwrap(model, X)
    names = np.asarray(predict_labels(classifier, rows) if labels is None else labels).astype(str)
    if names.shape != (len(rows),):
        raise ValueError(f"X has {len(rows):,} samples, but labels has the shape {names.shape}.")
    chosen = choose_mapped(names)
    places = lay_out(classifier, rows[chosen])
    classes, members = np.unique(names[chosen], return_inverse=True)
    ax = _axis(ax)
    colours = np.array(class_colours(len(classes)))[members]
    ax.scatter(places[:, 0], places[:, 1], c=colours, s=10, linewidths=0)
    halo = [withStroke(linewidth=3, foreground="white")]
    for name, (x, y) in class_centres(places, names[chosen], MAX_NAMED).items():
        ax.text(x, y, short(name), ha="center", path_effects=halo, parse_math=False)
    ax.set_axis_off()
    return ax


def plot_atoms(
    model: Any,
    X: ArrayLike | None = None,
    *,
    image_shape: tuple[int, ...] | None = None,
    n_atoms: int = 24,
    ax: Axes | None = None,
) -> Axes:
    """Atoms as a grid of images, or else as the rows of a heat map.

    Parameters
    ----------
    model : estimator
        A fitted classifier, `DictionaryLearning` or `KSVD`.
    X : array-like, optional
        Raw samples, for a classifier. Its atoms lie in a space of its own, so each of the busiest
        is drawn as the weighted mean of the samples that use it most. Without `X`, the first rows
        of ``components_`` are drawn as they are.
    image_shape : tuple of int, optional
        ``(height, width[, channels])``; by default that of the model or of the stack `X`.
    n_atoms : int, default=24
        Most atoms to draw.
    """
    if X is None:
        atoms = getattr(model, "components_", np.empty(0))[:n_atoms]
    else:
        classifier, rows = unwrap(model, X)
        labels = predict_labels(classifier, rows)
        raw = np.reshape(X, (len(rows), -1)) if hasattr(model, "steps") else rows
        found = busiest_atoms(classifier, rows, labels, choose_mapped(labels), n_atoms)
        atoms = np.array([atom.portrait(raw[atom.users]) for atom in found])
        stacked = np.shape(X)[1:] if np.ndim(X) > 2 else None
        image_shape = image_shape or stacked or getattr(classifier, "image_shape", None)
    if not len(atoms):
        raise ValueError(f"This {type(model).__name__} has no atoms to draw.")
    ax = _axis(ax)
    if image_shape is None:
        ax.imshow(atoms, aspect="auto", cmap="viridis", interpolation="nearest")
        ax.set(xlabel="feature", ylabel="atom")
    else:
        ax.imshow(_grid(atoms.reshape(len(atoms), *image_shape)), interpolation="nearest")
        ax.set_axis_off()
    return ax


def plot_explanation(explanation: Explanation, *, ax: Axes | None = None) -> Axes:
    """The weight of each training sample in one of `explain`'s results."""
    is_for = explanation.sample_labels == explanation.label
    pairs = zip(explanation.samples, explanation.sample_labels, strict=True)
    names = [f"#{sample} ({short(label)})" for sample, label in pairs]
    ax = _axis(ax)
    ax.barh(range(len(names)), explanation.sample_weights, color=np.where(is_for, ACCENT, MUTED))
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.yaxis.set_inverted(True)
    ax.set_xlabel("weight")
    title = f"{short(explanation.label)}, confidence {explanation.confidence:.2f}"
    ax.set_title(title, parse_math=False)
    return ax


def plot_regions(explanation: Explanation, image: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """An explained image: blue where its windows vote for the label, and orange where against.

    Parameters
    ----------
    explanation : Explanation
        From `explain`, with a model that decides from local parts.
    image : array-like of shape (height, width[, channels])
    """
    if not len(explanation.boxes):
        raise ValueError("This model does not decide from local parts; give it an image_shape.")
    if np.ndim(image) not in (2, 3):
        raise ValueError(f"image must have a height and a width, not the shape {np.shape(image)}.")
    (picture,) = as_pictures([np.asarray(image, float)])
    ax = _axis(ax)
    ax.imshow(tinted(picture, explanation.region_map(picture.height, picture.width)))
    ax.set_title(short(explanation.label), parse_math=False)
    ax.set_axis_off()
    return ax


def plot_convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """The objective after each round of a fit."""
    learner = model if hasattr(model, "objective_history_") else classifier_of(model)
    total = objective_terms(learner).get("total")
    if total is None:
        raise ValueError(f"This {type(learner).__name__} has no record of an objective.")
    ax = _axis(ax)
    ax.plot(np.arange(1, len(total) + 1), total, "o-", color=ACCENT, markersize=4)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set(xlabel="round", ylabel="objective")
    return ax


def objective_terms(model: Any) -> dict[str, NDArray[Any]]:
    """Each recorded term of the objective and their "total", by round; empty if there is none."""
    history = getattr(model, "objective_history_", {})
    return {name: values for name, values in history.items() if len(values)}


def is_tested(review: Review) -> Mask:
    """The given labels for which the model has an out-of-sample prediction."""
    is_given = review.source == "given"
    return is_given & (np.isfinite(review.suspect) | (review.label != review.predicted))


def _axis(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # It picks a backend, which the report has no need of.

    return pyplot.subplots(layout="constrained")[1]


def _ranked_names(pairs: NDArray[Any], classes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The model's classes and then any others, and the place of each entry among them."""
    known = classes.astype(str)
    names = np.r_[known, np.setdiff1d(pairs, known)]
    order = np.argsort(names)
    return names, order[np.searchsorted(names, pairs, sorter=order)]


def _grid(images: NDArray[Any]) -> NDArray[Any]:
    """Images side by side as RGB, each at its own contrast, with white lines between them."""
    n_columns = math.ceil(math.sqrt(1.5 * len(images)))
    tiles = np.array([as_pictures([image])[0].convert("RGB") for image in images])
    margins = ((0, -len(images) % n_columns), (0, 1), (0, 1), (0, 0))
    tiles = np.pad(tiles, margins, constant_values=255)
    return np.vstack([np.hstack(list(row)) for row in np.split(tiles, len(tiles) // n_columns)])
