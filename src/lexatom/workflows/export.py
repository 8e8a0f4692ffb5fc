"""A labelled collection for other tools: class folders or a table, with splits that do not leak."""

import logging
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lexatom.io.dataset import Dataset, Texts
from lexatom.io.images.decoder import encode_image
from lexatom.io.images.samples import ImageSamples
from lexatom.io.messages import listing
from lexatom.io.options import ReadOptions
from lexatom.io.output import (
    MODEL_LABEL,
    Columns,
    atomic_folder,
    atomic_write,
    check_output,
    write_csv,
)
from lexatom.io.readers import read_dataset
from lexatom.report.pictures import picture
from lexatom.report.thumbnails import has_pictures
from lexatom.runtime.progress import track
from lexatom.types import Floats, Indices, Mask
from lexatom.workflows.answers import JUNK, AnswerFile, default_answers
from lexatom.workflows.collection import Collection, Outcome
from lexatom.workflows.options import ExportOptions

SPLITS = ("train", "validation", "test")
TABLE = "labels.csv"

# Those that both torchvision and Hugging Face's loader look for. They skip others in silence.
_LOADED_SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|^_(?=_)|[. ]$')
_MAX_NAME_BYTES = 200

log = logging.getLogger(__name__)


class Exported(NamedTuple):
    """What was written, in words."""

    summary: str
    warnings: list[str]


def export(
    data: Path, answers: Path | None, output: Path, options: ExportOptions, reading: ReadOptions
) -> None:
    """Label the data from its own labels and the answers, as the page does, and write it out."""
    path = answers or default_answers(data)
    if answers:
        answers.stat()
    _check_destination(output, data, [path, *(reading.labels or ())])
    dataset = read_dataset(data, reading)
    file = AnswerFile(path, dataset.ids)
    if not any(answer.label for answer in file.answers.values()) and np.all(dataset.labels == ""):
        raise ValueError(f"No sample has a label, and {path} has none. Run `lexatom annotate`.")
    collection = Collection(dataset, None, options.seed)
    collection.resume(path, file.answers)
    if file.answers:
        log.info("%s: %s answers.", path, f"{len(file.answers):,}")
    outcome = collection.outcome()
    done = write_export(collection, outcome, output, options)
    log.info("%s", done.summary)
    for note in outcome.review.notes:
        log.info("%s", note)
    for warning in done.warnings:
        log.warning("%s", warning)


def _check_destination(output: Path, data: Path, inputs: list[Path]) -> None:
    """Refuse, before any long work, a place that is taken or that lies within the data."""
    if _is_table(output):
        check_output(output, [data, *inputs])
    elif output.resolve().is_relative_to(data.resolve()):
        raise ValueError(f"{output} lies within {data}, whose samples it would join.")
    elif output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise ValueError(f"{output} already exists and is not an empty folder. Choose a new name.")


def write_export(
    collection: Collection, outcome: Outcome, output: Path, options: ExportOptions
) -> Exported:
    """Write a table if `output` ends in .csv. Otherwise a folder, with class folders for images."""
    found, dataset = outcome.review, collection.dataset
    is_junk = found.label == JUNK
    is_doubted = ~is_junk & (found.status != "ok") & options.only_ok
    rows = np.flatnonzero(~is_junk & ~is_doubted & (found.label != ""))
    if not len(rows):
        raise ValueError("There is no labelled sample to export.")
    places, labels = collection.places[rows], found.label[rows]
    table: dict[str, Any] = {"id": [collection.ids[row] for row in rows], "label": labels}
    warnings = []
    if options.shares:
        is_test = np.zeros(len(dataset), bool) if dataset.is_test is None else dataset.is_test
        shares, groups = np.array(options.shares), collection.groups(found)[rows]
        parts = split(labels, groups, shares, is_test[places], options.seed)
        table["split"] = np.array(SPLITS)[parts]
        warnings = _missing_classes(labels, parts, shares)
    table |= {name: getattr(found, name)[rows] for name in ("confidence", "source", "status")}
    table["confidence"] = table["confidence"].tolist()
    table[MODEL_LABEL] = np.where(table["source"] == "predicted", labels, "")
    table |= _cells(dataset, places, table)
    if _is_table(output):
        check_output(output)  # It may have been edited meanwhile.
        with atomic_write(output) as file:
            write_csv(file, [table], sealed=True)
    else:
        with atomic_folder(output) as folder:
            if has_pictures(dataset):
                table["file"] = list(_write_images(folder, dataset, places, table, options.links))
            with atomic_write(folder / TABLE) as file:
                write_csv(file, [table], sealed=True)
    left_out = {
        "junk": np.sum(is_junk & (found.source == "given")),
        "guessed to be junk": np.sum(is_junk & (found.source != "given")),
        "not ok": is_doubted.sum(),
        "unreadable": len(dataset) - len(found.label),
    }
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count)
    summary = (
        f"Wrote {len(rows):,} samples in {len(np.unique(labels)):,} classes to {output}; "
        f"{np.sum(table['source'] == 'predicted'):,} of the labels are the model's."
    )
    return Exported(summary + f" Left out: {reasons}." * bool(reasons), warnings)


def split(labels: Texts, groups: Indices, shares: Floats, is_test: Mask, seed: int) -> Indices:
    """An index into `SPLITS` for each row. A group stays whole, and each class is shared out.

    Groups go, largest first, to the split that is furthest behind in their classes (Adams'
    apportionment), so each split gets some of a class before any gets its second.
    """
    classes, groups = (np.unique(values, return_inverse=True)[1] for values in (labels, groups))
    sizes, totals = np.bincount(groups), np.bincount(classes)
    members = np.split(classes[np.argsort(groups, kind="stable")], np.cumsum(sizes)[:-1])
    is_fixed = (np.bincount(groups, is_test) > 0) & (shares[-1] > 0)  # The data's own test set.
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, ~is_fixed))
    used, parts = np.flatnonzero(shares), np.empty(len(sizes), np.intp)
    filled = np.zeros((len(totals), len(shares)))
    for group in order.tolist():
        own = members[group]
        behind = used[np.argmin(filled[own].sum(axis=0)[used] / shares[used])]
        parts[group] = part = len(shares) - 1 if is_fixed[group] else behind
        np.add.at(filled[:, part], own, 1 / totals[own])
    return parts[groups]


def _missing_classes(labels: Texts, parts: Indices, shares: Floats) -> list[str]:
    return [
        f"The {SPLITS[part]} split has no sample of {listing(missing.tolist())}: there are too "
        "few independent ones. A class folder is left empty, so that the classes keep their "
        "numbers; torchvision then needs allow_empty=True."
        for part in np.flatnonzero(shares)
        if len(missing := np.setdiff1d(labels, labels[parts == part]))
    ]


def _cells(dataset: Dataset, places: Indices, table: Columns) -> Columns:
    """The columns of a table, but for its labels and for ids that are there already."""
    if dataset.cells is None:
        return {}
    return {
        f"{name} (data)" if name in table else name: cells
        for name, cells in dataset.cells(places).items()
        if name != dataset.recipe.label_column and (name != "id" or cells != table["id"])
    }


def _write_images(
    folder: Path, dataset: Dataset, places: Indices, table: dict[str, Any], links: bool
) -> Iterator[str]:
    """Write each image into its class's folder, and yield its path within `folder`."""
    taken: set[str] = {TABLE}
    names = {label: _free_name("", label, "", taken) for label in np.unique(table["label"])}
    splits = table.get("split", [""] * len(places))
    for part in np.unique(splits):
        for name in names.values():
            (folder / part / name).mkdir(parents=True)
    rows = list(zip(places.tolist(), table["label"], splits, strict=True))
    for place, label, part in track(rows, "Exporting"):
        stem, suffix, source = _source(dataset, place)
        path = _free_name(f"{part}/{names[label]}/".lstrip("/"), stem, suffix, taken)
        if isinstance(source, bytes):
            (folder / path).write_bytes(source)
        elif links:
            (folder / path).symlink_to(source)
        else:
            shutil.copyfile(source, folder / path)
        yield path


def _source(dataset: Dataset, place: int) -> tuple[str, str, Path | bytes]:
    """An image's stem and suffix, and its file; or the content of a file that loaders can read."""
    samples = dataset.samples
    if not isinstance(samples, ImageSamples):
        return str(dataset.ids[place]), ".png", picture(dataset, place, None, "PNG")
    path = samples.folder / samples.names[place]
    if path.suffix.lower() in _LOADED_SUFFIXES:
        return path.stem, path.suffix, path
    pixels = samples.decode(path.read_bytes())
    if pixels.dtype == np.uint8:
        return path.stem, ".png", picture(dataset, place, None, "PNG")
    content, suffix = encode_image(np.ma.filled(pixels.astype(np.float32), np.nan), np.float32)
    return path.stem, suffix, content


def _free_name(parent: str, stem: str, suffix: str, taken: set[str]) -> str:
    """A path that any file system takes, and that differs from those taken in more than case."""
    stem = stem.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore")
    stem = parent + _UNSAFE.sub("_", stem)
    path, number = stem + suffix, 1
    while path.casefold() in taken:
        # Counting on from the paths so far keeps this quick when all files share a name.
        number = number + 1 if number < 9 else max(number + 1, len(taken))
        path = f"{stem} ({number}){suffix}"
    taken.add(path.casefold())
    return path


def _is_table(output: Path) -> bool:
    return output.suffix.lower() == ".csv"
