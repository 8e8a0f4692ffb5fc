"""Labels for every sample of a data set, from those that it has or from none."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lexatom.io.dataset import Loaded
from lexatom.io.options import ReadOptions
from lexatom.io.output import Columns
from lexatom.io.readers import read_dataset
from lexatom.trust.estimates import unknown
from lexatom.trust.review import Review, review
from lexatom.workflows.answers import with_answers
from lexatom.workflows.options import MethodOptions
from lexatom.workflows.results import (
    cluster_columns,
    cluster_names,
    probability_columns,
    report_audits,
    result_columns,
    review_columns,
    summarise,
    write_report,
)
from lexatom.workflows.training import Trained, cluster, train


class Labelling(NamedTuple):
    """The table of labels, and the model behind it."""

    table: Columns
    trained: Trained
    #: None for groups that have no names.
    found: Review | None

    def write_report(self, report: Path, data: Path) -> None:
        """The page on the samples that the model has just learned from."""
        model, dataset, loaded = self.trained[:3]
        if self.found is None:
            model = model.labeller_
        write_report(
            report, data, model, dataset, loaded, self.found or _review_groups(model, loaded)
        )


def label(
    data: Path,
    training: MethodOptions,
    reading: ReadOptions,
    clusters: int | None = None,
    min_confidence: float = 0,
    with_probabilities: bool = False,
) -> Labelling:
    """Learn from the labels in `data` and fill in the rest; or find so many `clusters`."""
    if clusters and min_confidence:
        raise ValueError("--min-confidence needs labels to calibrate on, and --clusters uses none.")
    dataset = with_answers(read_dataset(data, reading), data, reading)
    if clusters:
        trained, found = cluster(dataset, training, clusters), None
        probabilities = trained.model.label_distributions_
        columns, classes = cluster_columns(probabilities), cluster_names(np.arange(clusters))
    else:
        report_audits(reading)
        trained = train(dataset, training)
        found = trained.review(min_confidence)
        summarise(found)
        columns, classes, probabilities = review_columns(found), found.classes, found.probabilities
    if with_probabilities:
        columns = {**columns, **probability_columns(classes, probabilities)}
    table = result_columns(dataset, trained.loaded.readable, columns, keep_given=True)
    return Labelling(table, trained, found)


def _review_groups(labeller: Any, loaded: Loaded) -> Review:
    """A review of groups, under the names that they have in the table."""
    found = review(labeller, loaded.rows)
    named = {
        name: cluster_names(getattr(found, name)) for name in ("label", "predicted", "classes")
    }
    nothing = unknown(len(found.classes), "as there are no labels to test the groups against")
    by_class = dict(zip(named["classes"].tolist(), nothing.recall, strict=True))
    return replace(
        found, **named, accuracy=nothing.accuracy, precision=by_class, recall=by_class, notes=[]
    )
