"""Any supported file or folder as a data set. Each format is imported only when it is met."""

import logging
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from lexatom.io.dataset import Dataset, Recipe
from lexatom.io.evidence import refuse
from lexatom.io.formats import ARRAY_KINDS, FORMATS, TABLE_KINDS, file_kind
from lexatom.io.labels.classes import Source, merge_labels
from lexatom.io.labels.ids import usable_ids
from lexatom.io.labels.text import loosely
from lexatom.io.messages import listing
from lexatom.io.options import PIXELS, ReadOptions, whole_numbers

_ANY = {"labels", "image_shape", "is_class", "no_label"}
_NAMES = {"label_column", "id_column", "group_column"}
_COLUMNS = {*_NAMES, "ignore_column", "feature_column"}
_CELLS = {*_COLUMNS, "header", "decimal", "totals", "samples_in"}
#: The options that each kind of DATA can obey, and those that each kind of ``--labels`` can.
_DATA_OPTIONS = {
    "images": {"features", "bands", "value_range", "class_level"},
    "text": {*_CELLS, "encoding"},
    "workbook": {*_CELLS, "sheet"},
    "Parquet": _COLUMNS,
    "records": {*_COLUMNS, "encoding"},
    "JSON": _COLUMNS,
    "libsvm": set(),
    "array": {"samples_in", "channels"},
    "variables": {*_NAMES, "variable", "samples_in", "channels"},
}
_LABEL_OPTIONS = {
    "text": {*_NAMES, "rows_from", "header", "encoding"},
    "workbook": {*_NAMES, "rows_from", "header", "sheet"},
    **{kind: {*_NAMES, "rows_from"} for kind in ("Parquet", "records", "JSON")},
    **{kind: {"label_column"} for kind in ARRAY_KINDS},
}

log = logging.getLogger(__name__)


def read_dataset(
    path: Path,
    options: ReadOptions | None = None,
    trained: Recipe | None = None,
    classes: Collection[str] | None = None,
) -> Dataset:
    """Read the ids and labels of a folder, table or array file; the samples follow on demand.

    Parameters
    ----------
    path : Path
        A folder of images, one image, a table, or a file of arrays.
    options : ReadOptions, optional
        What the user says about the data. Each is obeyed, or refused.
    trained : Recipe, optional
        How a model's training data was read, if this data is for that model.
    classes : collection of str, optional
        The classes of that model.
    """
    options, recipe, kind = options or ReadOptions(), trained or Recipe(), _kind_of_data(path)
    _check_options(path, kind, options)
    add_labels = partial(_add_labels, path, kind, options, classes)
    if kind == "images":
        from lexatom.io.images.folders import with_classes
        from lexatom.io.images.recipes import list_folder, with_recipe

        if recipe.columns and not recipe.image_shape:
            raise ValueError(f"The model was trained on a table, but {path} holds images.")
        dataset = with_classes(list_folder(path), options, classes)
        dataset = add_labels(with_recipe(dataset, path, options, recipe))
        _check_image_shape(dataset.recipe, options)
    else:
        if kind in TABLE_KINDS:
            from lexatom.io.tables.features import read_feature_table

            dataset = read_feature_table(path, options, recipe, add_labels)
        else:
            from lexatom.io.arrays.files import read_arrays

            dataset = add_labels(read_arrays(path, kind, options, trained))
        dataset = _with_shape(dataset, path, whole_numbers(options.image_shape), recipe)
    if trained is not None:
        _check_same_network(dataset.recipe, trained, are_embedded=kind != "images")
    return dataset


def _kind_of_data(path: Path) -> str:
    path.stat()  # A missing file is reported as such, whatever its name.
    kind = "images" if path.is_dir() else file_kind(path)
    if kind in ("text", None):
        from lexatom.io.arrays.sparse import is_libsvm

        kind = "libsvm" if is_libsvm(path) else kind
    if kind not in _DATA_OPTIONS:
        suffixes = [s for name in _DATA_OPTIONS if name != "images" for s in FORMATS[name]]
        raise ValueError(
            f"Cannot read {path}. Give a folder of images, or save it in one of these formats: "
            f"{' '.join(suffixes)}."
        )
    return str(kind)


def _check_options(path: Path, kind: str, options: ReadOptions) -> None:
    """Refuse the options that mean nothing for these files."""
    usable = _ANY | _DATA_OPTIONS[kind] | ({"features"} if options.features == PIXELS else set())
    usable |= {"samples_in"} if options.samples_in == "rows" and kind != "images" else set()
    for label_file in options.labels or ():
        label_file.stat()
        if label_file.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise ValueError(f"Cannot read {label_file}. Save it as .xlsx or .csv.")
        usable |= _LABEL_OPTIONS.get(file_kind(label_file) or "text", set())
    given = [field.name for field in fields(options) if getattr(options, field.name) is not None]
    files = listing([path, *(options.labels or ())])
    refuse([f"{_flag(name)} does not apply to {files}." for name in given if name not in usable])


def _add_labels(
    path: Path,
    kind: str,
    options: ReadOptions,
    classes: Collection[str] | None,
    dataset: Dataset,
    counts: Counter[str] | None = None,
) -> Dataset:
    """Make the ids usable, add the label files, and settle what each label means."""
    if kind not in TABLE_KINDS:  # Their reader knows already whether all ids differ.
        dataset = replace(dataset, ids=usable_ids(dataset.ids))
    column = f", column {dataset.recipe.label_column!r}" * bool(dataset.recipe.label_column)
    sources = [Source(f"{path}{column}", dataset.labels, _source_kind(kind), counts=counts)]
    names, groups, first_rows = [*dataset.names], dataset.groups, set()
    # An option that DATA has a use for is DATA's alone.
    own = dict.fromkeys({"sheet", "header"} & _DATA_OPTIONS[kind])
    for label_file in options.labels or ():
        from lexatom.io.labels.files import read_label_file

        found = read_label_file(label_file, dataset, replace(options, **own))
        its_kind = _source_kind(file_kind(label_file))
        sources.append(Source(str(label_file), found.labels, its_kind, found.model_classes))
        names += found.names
        first_rows.add(found.first_row)
        if found.groups is not None:
            groups = np.where(found.groups != "", found.groups, "" if groups is None else groups)
    if options.rows_from and int(options.rows_from) not in first_rows:
        raise ValueError(
            f"--rows-from {options.rows_from} does not apply to {listing(options.labels or ())}, "
            "whose labels are matched by the samples' ids or by their order. Leave it out, or name "
            "a column of row numbers with --id-column."
        )
    wanted = {name: value for name in sorted(_NAMES) if (value := getattr(options, name))}
    refuse(
        [
            f"{_flag(name)} {value}: no file has such a column. They have {listing(names)}."
            for name, value in wanted.items()
            if value not in names and loosely(value) not in map(loosely, names)
        ]
    )
    return replace(dataset, labels=merge_labels(sources, options, classes), groups=groups)


def _source_kind(kind: str | None) -> str:
    return "folders" if kind == "images" else "array" if kind in ARRAY_KINDS else "table"


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _check_image_shape(recipe: Recipe, options: ReadOptions) -> None:
    wanted, used = whole_numbers(options.image_shape), (*(recipe.image_shape or ()), 1)
    if wanted and wanted != used[: len(wanted)]:
        how = f"at {'x'.join(map(str, used[:-1]))}" if recipe.image_shape else "by a network"
        raise ValueError(f"--image-shape cannot be obeyed: the images are read {how}.")


def _with_shape(
    dataset: Dataset, path: Path, shape: tuple[int, ...] | None, trained: Recipe
) -> Dataset:
    """Check the width of the rows against the model and `shape`, and note that they are images."""
    width = dataset.recipe.n_features or dataset[:1].samples.read().rows.shape[1]
    found = dataset.recipe.image_shape
    if trained.n_features not in (None, width):
        raise ValueError(f"{path} has {width} features, and the model needs {trained.n_features}.")
    if found and trained.image_shape not in (None, found):
        raise ValueError(f"{path} has images of {found}; the model needs {trained.image_shape}.")
    if shape is None:
        return dataset
    if math.prod(shape) != width or dataset.recipe.encoder:
        raise ValueError(f"--image-shape needs {math.prod(shape)} numbers, and {path} has {width}.")
    return replace(dataset, recipe=replace(dataset.recipe, features=PIXELS, image_shape=shape))


def _check_same_network(recipe: Recipe, trained: Recipe, are_embedded: bool) -> None:
    """Refuse features that mean something else than those that the model learned from."""
    if None in (recipe.features, trained.features):
        return
    if recipe.fingerprint != trained.fingerprint:
        other = "as it is now" if recipe.features == trained.features else recipe.features
        raise ValueError(
            f"The model was trained on features from {trained.features}, not {other}. "
            "Name a folder with the same files in --features, or train again."
        )
    ranges = recipe.value_range, trained.value_range
    if are_embedded and recipe.value_range and trained.value_range and ranges[0] != ranges[1]:
        raise ValueError(
            "The images were embedded on another scale than the model's. Give the folder itself, "
            "or embed it with --value-range={:g},{:g}.".format(*trained.value_range)
        )
    if are_embedded and recipe.fingerprint and recipe.version != trained.version:
        log.warning("Of the model and the features, one is from lexatom 0.1: give the folder.")
