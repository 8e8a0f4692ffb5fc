"""From the options of ``lexatom suggest`` to its table and its contact sheet."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lexatom.io.dataset import Dataset
from lexatom.io.labels.text import as_texts
from lexatom.io.messages import listing
from lexatom.io.options import ReadOptions
from lexatom.io.output import Columns, check_output, is_stream
from lexatom.io.readers import read_dataset
from lexatom.report.thumbnails import has_pictures
from lexatom.trust.review import Review
from lexatom.trust.suggestion import Suggestions, check_counts, suggest_from, suggest_with
from lexatom.types import Indices
from lexatom.workflows.answers import with_answers
from lexatom.workflows.collection import Collection
from lexatom.workflows.options import MethodOptions
from lexatom.workflows.results import (
    check_table_output,
    report_audits,
    summarise,
)
from lexatom.workflows.training import train

_SHEET_SUFFIXES = (".png", ".pdf")
_MAX_SHOWN_GROUPS = 12

log = logging.getLogger(__name__)


class Request(NamedTuple):
    data: Path
    output: Path | None
    sheet: Path | None
    n: int
    audit: int


def suggest(request: Request, training: MethodOptions, reading: ReadOptions) -> Columns:
    """Choose, and draw the contact sheet. The result is the table to fill in."""
    _check(request, reading)
    dataset = with_answers(read_dataset(request.data, reading), request.data, reading)
    if np.all(dataset.labels != ""):
        raise ValueError("Every sample has a label already, so there is nothing to suggest.")
    sheet = _sheet_path(request, dataset)
    check_output(sheet, [request.data])
    report_audits(reading)
    found, chosen, places = _choose(dataset, request, training)
    if len(found.classes) > 1:
        summarise(found)
    chosen = chosen._replace(
        samples=places[chosen.samples], groups=[places[group] for group in chosen.groups]
    )
    for group in chosen.groups[:_MAX_SHOWN_GROUPS]:
        typical = listing([dataset.ids[row] for row in group[:3]])
        log.info("%d samples look like an unnamed class, such as %s.", len(group), typical)
    if sheet:
        _draw_sheet(sheet, dataset, chosen)
        log.info("Drew the samples in %s.", sheet)
    return {
        "id": [dataset.ids[row] for row in chosen.samples],
        "label": [""] * len(chosen.samples),
        "guess": as_texts(chosen.guesses),
        "confidence": chosen.confidence.tolist(),
        "reason": chosen.reasons,
    }


def _choose(
    dataset: Dataset, request: Request, training: MethodOptions
) -> tuple[Review, Suggestions, Indices]:
    """By the `Labeller`, unless a method is asked for. Also the row of each readable sample."""
    settings = request.n, request.audit, training.seed
    if training == MethodOptions(seed=training.seed):
        collection = Collection(dataset, None, training.seed)
        found = collection.named(collection.labeller.review())
        return found, suggest_with(collection.labeller, found, *settings), collection.places
    trained = train(dataset, training)
    found, places = trained.review(), np.flatnonzero(trained.loaded.readable)
    return found, suggest_from(trained.model, trained.loaded.rows, found, *settings), places


def _check(request: Request, reading: ReadOptions) -> None:
    check_counts(request.n, request.audit)
    if request.n + request.audit == 0:
        raise ValueError("There is nothing to suggest: -n and --audit are both 0.")
    check_table_output(request.output, [request.data], reading)


def _sheet_path(request: Request, dataset: Dataset) -> Path | None:
    """A picture inside a folder of images would be a sample in the next run; a PDF is not."""
    data, output, sheet = request[:3]
    if not has_pictures(dataset):
        if sheet:
            raise ValueError(
                "--contact-sheet needs images. If rows are images, give --image-shape."
            )
        return None
    if sheet is None:
        if output is None or is_stream(output):
            return None
        sheet = output.with_suffix(".pdf" if _is_within(output, data) else ".png")
    if sheet.suffix.lower() not in _SHEET_SUFFIXES or sheet == output:
        raise ValueError(
            f"The contact sheet needs a {' or '.join(_SHEET_SUFFIXES)} file of its own."
        )
    if sheet.suffix.lower() != ".pdf" and _is_within(sheet, data):
        raise ValueError(f"{sheet} would become a sample of {data}. Put it elsewhere, or use .pdf.")
    return sheet


def _is_within(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def _draw_sheet(path: Path, dataset: Dataset, chosen: Suggestions) -> None:
    from lexatom.report.contact_sheet import N_COLUMNS, Section, write_contact_sheet

    is_audit, guesses = chosen.reasons == "audit", np.array(as_texts(chosen.guesses))
    remarks = np.where(chosen.reasons == "unnamed group", "a new class", guesses)
    remarks = np.where(remarks == "", "", remarks + "?")
    sections = [
        Section("To label", chosen.samples[~is_audit].tolist(), remarks[~is_audit].tolist()),
        # A guess beside the picture would sway the check.
        Section("Audit: a random sample", chosen.samples[is_audit].tolist(), [""] * is_audit.sum()),
    ]
    for group in chosen.groups[:_MAX_SHOWN_GROUPS]:
        title = f"An unnamed class? {len(group):,} samples like these"
        sections.append(Section(title, group[:N_COLUMNS].tolist(), [""] * N_COLUMNS))
    write_contact_sheet(path, dataset, sections)
