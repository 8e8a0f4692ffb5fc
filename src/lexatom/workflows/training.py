"""From a data set and the user's options to a fitted model."""

import logging
import re
from copy import copy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexatom import catalogue
from lexatom.io.dataset import Dataset, Loaded, Recipe, Texts
from lexatom.io.images.folders import select_images
from lexatom.io.labels.text import respell
from lexatom.io.messages import listing
from lexatom.io.model_file.archive import save
from lexatom.io.options import ReadOptions
from lexatom.io.output import check_output
from lexatom.io.readers import read_dataset
from lexatom.models.auto import AutoClassifier
from lexatom.models.labels import UNLABELLED, is_unlabelled
from lexatom.trust.access import classifier_of, training_rows
from lexatom.trust.novelty import familiar_to
from lexatom.trust.review import Review, review
from lexatom.types import Indices
from lexatom.workflows.answers import with_answers
from lexatom.workflows.estimators import configure, load_for
from lexatom.workflows.features import choose_features
from lexatom.workflows.options import AUTO, MethodOptions

_MAX_ESTIMATED_ROWS = 4096
_SHARE = r"\s*(.+?)\s*=\s*(\d*\.?\d+)(%?)\s*(?:,|$)"

log = logging.getLogger(__name__)


class Trained(NamedTuple):
    """A fitted model, with the samples that were read for it."""

    model: Any
    dataset: Dataset
    loaded: Loaded
    recipe: Recipe
    #: The label of each of `loaded.rows`, or "".
    labels: Texts
    #: Those of the rows that the model was fitted on.
    fitted_rows: Indices

    def save(self, path: Path) -> None:
        """Write the model, with what lets new data be read in the same way, and judged fast."""
        familiar = familiar_to(classifier_of(self.model))
        model, recipe = copy(self.model), asdict(replace(self.recipe, encoder=None))
        if self.recipe.encoder:  # Then it takes the DataFrame or the sparse matrix in Python too.
            model.encoder_, model.n_features_in_ = self.recipe.encoder, self.recipe.n_features
        check_output(path)
        save(model, path, metadata={"recipe": recipe, "familiar": familiar._asdict()})

    def review(self, min_confidence: float = 0) -> Review:
        """The review of `loaded.rows`."""
        targets = as_targets(self.labels)
        return review(self.model, self.loaded.rows, targets, min_confidence=min_confidence)

    def estimate(self) -> Review:
        """A review for the estimates alone: of the held-out labels and some unlabelled samples."""
        tested = self.fitted_rows[
            training_rows(self.model)[classifier_of(self.model).record_.held_out]
        ]
        pool = np.random.default_rng(0).permutation(np.flatnonzero(self.labels == ""))
        rows = np.r_[tested, pool[:_MAX_ESTIMATED_ROWS]]
        return review(self.model, self.loaded.rows[rows], as_targets(self.labels)[rows])


def fit(data: Path, training: MethodOptions, reading: ReadOptions) -> Trained:
    """Train a model for later use. It sees nothing that lies in a folder for testing."""
    dataset = with_answers(read_dataset(data, reading), data, reading)
    if dataset.is_test is not None:
        if dataset.is_test.all():
            raise ValueError(
                f"All the images of {data} lie in a test folder, which fit leaves out."
            )
        log.info("%d images lie in a test folder, and are left out.", dataset.is_test.sum())
        dataset = select_images(dataset, ~dataset.is_test)
    return train(dataset, training)


def train(dataset: Dataset, options: MethodOptions) -> Trained:
    """Choose a method, read the samples and fit."""
    is_labelled = dataset.labels != ""
    if not is_labelled.any():
        raise ValueError(
            f"No sample has a label. {dataset.label_hint} "
            "To find groups without labels, use `lexatom label --clusters K`."
        )
    dataset = choose_features(dataset)
    model = configure(_find_method(options.method, dataset), options, dataset.recipe)
    if model.semi_supervised and len(marks := _read_as_no_label(dataset)):
        raise ValueError(
            f"{marks[0]} is a class here, and {type(model).__name__} would read it as no label. "
            "Rename the class, or leave out --method."
        )
    if options.class_shares:
        _set_class_shares(model, options.class_shares, dataset.labels)
    loaded = load_for(model, dataset)
    every_label = dataset.labels[loaded.readable]
    fitted_rows = np.flatnonzero((every_label != "") | model.semi_supervised)
    rows, labels = loaded.rows, every_label[fitted_rows]
    if n_left_out := len(rows) - len(fitted_rows):
        name, rows = type(model).__name__, rows[fitted_rows]
        log.info(
            "%s learns only from labels: %d unlabelled samples are left out.", name, n_left_out
        )
    log.info(
        "Fitting %s on %s samples, %s of them labelled, in %d classes.",
        *(type(model).__name__, f"{len(rows):,}", f"{np.sum(labels != ''):,}"),
        len(np.unique(labels[labels != ""])),
    )
    groups = None if dataset.groups is None else dataset.groups[loaded.readable][fitted_rows]
    model.fit(rows, as_targets(labels), groups=groups)
    if isinstance(model, AutoClassifier):
        log.info("%s", model.reason_)
    recipe = replace(dataset.recipe, n_features=dataset.recipe.n_features or rows.shape[1])
    return Trained(model, dataset, loaded, recipe, every_label, fitted_rows)


def cluster(dataset: Dataset, options: MethodOptions, n_clusters: int) -> Trained:
    """Read the samples and group them, without looking at any label."""
    if options.method not in (AUTO, "dldl"):
        raise ValueError(f"--clusters uses DLDL, so it cannot go with --method {options.method}.")
    if options.class_shares or dataset.groups is not None:
        raise ValueError("--class-shares and --group-column need labels, and --clusters uses none.")
    if n_given := np.sum(dataset.labels != ""):
        log.warning("%d samples keep their labels, which clustering does not use.", n_given)
    dataset = choose_features(dataset, use_labels=False)
    kind = catalogue.resolve("DLDLClustering")
    model = configure(kind, options, dataset.recipe, n_clusters=n_clusters)
    loaded = load_for(model, dataset)
    labels, everyone = dataset.labels[loaded.readable], np.arange(len(loaded.rows))
    return Trained(model.fit(loaded.rows), dataset, loaded, dataset.recipe, labels, everyone)


def as_targets(labels: Texts) -> NDArray[Any]:
    """Labels for `fit`: numbers if all are written as plain whole numbers, or else text."""
    if all(re.fullmatch(r"|0|[1-9][0-9]{0,17}", label) for label in np.unique(labels)):
        return np.where(labels == "", str(UNLABELLED), labels).astype(np.int64)
    return labels


def _set_class_shares(model: Any, text: str, labels: Texts) -> None:
    """Such as ``cat=0.9,dog=0.1``, ``cat=90%`` with the rest shared evenly, or ``uniform``."""
    if "class_prior" not in model.get_params():
        raise ValueError(f"{type(model).__name__} cannot use --class-shares; DLDL can.")
    if text == "uniform":
        model.set_params(class_prior=text)
        return
    classes = np.setdiff1d(labels, [""])
    entries = re.findall(_SHARE, text)
    names = respell(np.array([name for name, *_ in entries], str), classes.tolist()).tolist()
    values = [float(number) / (100 if percent else 1) for _, number, percent in entries]
    shares = dict(zip(names, values, strict=True))
    rest = (1 - sum(values)) / max(len(classes) - len(shares), 1)
    prior = [shares.get(name, rest) for name in classes.tolist()]
    if (
        re.sub(_SHARE, "", text)
        or len(shares.keys() & set(classes)) < len(names)
        or min(prior) <= 0
    ):
        raise ValueError(
            f"--class-shares must be 'uniform', or like {classes[0]}=0.7 with a share above 0 for "
            f"each class, or some left for the others. The classes are {listing(classes.tolist())}."
        )
    model.set_params(class_prior=dict(zip(as_targets(classes).tolist(), prior, strict=True)))


def _read_as_no_label(dataset: Dataset) -> Texts:
    """The classes, such as -1, that mean no label in Python."""
    classes = np.setdiff1d(dataset.labels, [""])
    return classes[is_unlabelled(classes)]


def _find_method(name: str, dataset: Dataset) -> Any:
    if name.lower() != AUTO:
        return catalogue.find_method(name)
    if len(_read_as_no_label(dataset)):
        log.info("Chose JPDLLR, since -1 is a class here, and DLDL would read it as no label.")
        return catalogue.resolve("JPDLLR")
    return AutoClassifier
