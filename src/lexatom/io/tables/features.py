"""A table as a data set: ids, labels, and features from its numbers and categories."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from lexatom.features.encoders import CategoryEncoder
from lexatom.io.dataset import ArraySamples, Dataset, Recipe, no_labels
from lexatom.io.evidence import refuse
from lexatom.io.labels.ids import usable_ids
from lexatom.io.messages import listing
from lexatom.io.options import ReadOptions
from lexatom.io.output import MODEL_LABEL
from lexatom.io.tables import roles
from lexatom.io.tables.files import read_sheets
from lexatom.io.tables.header import find_layout, transposed
from lexatom.io.tables.layout import Layout, choose_sheet
from lexatom.io.tables.rows import Categories, Cursor, TableSamples, learn_categories, to_rows
from lexatom.io.tables.sheets import Sheet, as_text
from lexatom.io.tables.table import PANDAS_INDEX, Table, where
from lexatom.io.tables.text import LazyTexts
from lexatom.io.tables.totals import find_totals
from lexatom.types import Floats, Indices

_STREAMED_BYTES = 2**24  # A larger file goes through a model a block at a time.

log = logging.getLogger(__name__)


def read_feature_table(
    path: Path, options: ReadOptions, trained: Recipe, add_labels: Callable[..., Dataset]
) -> Dataset:
    """Read a table. If a model was `trained` on named columns, those are the features.

    Labels are settled by `add_labels` first, since they show which columns only copy them.
    """
    layout = _find_layout(path, options, trained)
    features = _trained_features(layout.first, trained)
    is_streamed = features is not None and path.stat().st_size > _STREAMED_BYTES
    layout.expect_numbers(_plain_numbers(layout.first, features, trained, options))
    table = _read_samples(layout, options, features if is_streamed else None)
    columns, problems = roles.assign(table, options, trained.label_column, features)
    dataset = _without_features(table, columns)
    is_as_typed = columns.label is not None and table.find(MODEL_LABEL) is None
    try:
        dataset = add_labels(dataset, table.counts(columns.label or 0) if is_as_typed else None)
    except ValueError as error:
        problems.append(str(error))

    if features is None and not trained.n_features:
        features, categories, values = _choose_features(table, columns, dataset, options)
    else:
        features = features or _unnamed_features(table, columns, dataset, options, trained)
        categories, values = _trained_categories(trained, features), None
    if not features:
        names = listing(table.names)
        refuse([*problems, f"{path} has no column of numbers or categories among {names}."])
    _say_roles(table, columns, features, categories)
    encoder = CategoryEncoder(categories)
    recipe = replace(
        dataset.recipe,
        columns=tuple(table.names[j] for j in features) if table.has_header else None,
        places=None if table.has_header else (*features, len(table.names)),
        encoder=encoder if any(categories) else None,
        n_features=len(features),
    )
    convert = partial(to_rows, features, categories, options.decimal)
    if is_streamed:
        refuse(problems)
        samples = TableSamples(Cursor(layout, convert), encoder.n_columns, range(len(table)))
        return replace(dataset, samples=samples, recipe=recipe, cells=None)
    rows, first_gap = convert(table, values, problems)
    return replace(dataset, samples=ArraySamples(rows), recipe=recipe, first_gap=first_gap)


def _read_samples(layout: Layout, options: ReadOptions, left_out: list[int] | None) -> Table:
    """The rows that are samples, without the columns that will be read later."""
    table = layout.read(set(range(len(layout.first.names))) - set(left_out) if left_out else None)
    is_total = find_totals(layout, table, options)
    layout.skipped.update(table.rows.lines[is_total].tolist())
    layout.report_skipped()
    return where(table, ~is_total)


def _without_features(table: Table, columns: roles.Columns) -> Dataset:
    label, labels = columns.label, no_labels(len(table))
    return Dataset(
        _ids(table, columns.ids[0]) if columns.ids else range(len(table)),
        labels if label is None else roles.given_labels(table, label, columns.ignored),
        ArraySamples(np.empty((len(table), 0))),
        Recipe(label_column=None if label is None else table.names[label]),
        groups=None if columns.group is None else table.texts(columns.group),
        names=tuple(table.names),
        id_columns={table.names[j]: partial(table.listed, j) for j in columns.ids},
        cells=partial(_cells, table),
        label_hint="Fill in a column called 'label', name another with --label-column "
        f"({listing(table.names)}), or give --labels FILE.",
    )


def _find_layout(path: Path, options: ReadOptions, trained: Recipe) -> Layout:
    named = [options.label_column or trained.label_column, options.id_column, options.group_column]
    named += trained.columns or ()
    named += [*(options.ignore_column or ()), *(options.feature_column or ())]
    known = [*filter(None, named), *roles.LABEL_NAMES, *roles.ID_NAMES]

    def lay_out(sheet: Sheet) -> Layout:
        sheet = transposed(sheet) if options.samples_in == "columns" else sheet
        return find_layout(sheet, known, options)

    def rate(table: Table) -> tuple[bool, bool]:
        columns = list(range(min(len(table.names), 20)))
        measured = set(columns) - set(roles.find_id_columns(table, columns))
        is_expected = any(table.find(name) is not None for name in known)
        return not all(map(table.is_text, measured)), is_expected

    return choose_sheet(read_sheets(path, options.encoding, options.sheet), lay_out, rate)


def _trained_features(table: Table, trained: Recipe) -> list[int] | None:
    """The columns that a model needs: by name, or else where they were in training."""
    if table.has_header and trained.columns:
        found = {name: table.find(name) for name in trained.columns}
        if missing := [name for name, column in found.items() if column is None]:
            raise ValueError(
                f"{table.sheet.source} lacks columns that the model was trained on: "
                f"{listing(missing)}."
            )
        if len(set(found.values())) < len(found):
            raise ValueError(f"{table.sheet.source} has fewer columns than {listing([*found])}.")
        return list(found.values())  # type: ignore[arg-type]
    if table.has_header:
        return None
    if len(table.names) == trained.n_features:
        return list(range(len(table.names)))
    *places, width = trained.places or (0,)
    if len(table.names) == width - 1 and (trained.label_column or "").isdigit():  # No labels.
        return [j - (j >= int(trained.label_column or 0)) for j in places]
    return places if len(table.names) == width else None


def _plain_numbers(
    table: Table, features: list[int] | None, trained: Recipe, options: ReadOptions
) -> list[int]:
    """The columns of the first block that can only be measurements, whose text is not needed."""
    if features is not None:
        categories = _trained_categories(trained, features)
        return [j for j, names in zip(features, categories, strict=True) if names is None]
    named = [options.label_column, options.id_column, options.group_column, trained.label_column]
    named += [*roles.LABEL_NAMES, *(options.feature_column or ()), *(options.ignore_column or ())]
    taken = set(map(table.find, named))
    return [j for j in range(len(table.names)) if j not in taken and roles.is_measured(table, j)]


def _trained_categories(trained: Recipe, features: list[int]) -> Categories:
    return getattr(trained.encoder, "categories", [None] * len(features))


def _choose_features(
    table: Table, columns: roles.Columns, dataset: Dataset, options: ReadOptions
) -> tuple[list[int], Categories, Floats]:
    """The columns that describe the samples, their categories, and the numbers of the others."""
    candidates, kept = columns.others, columns.kept
    numeric = [j for j in candidates if not (table.is_text(j) or _looks_numeric_only(table, j))]
    values = table.numbers(numeric, options.decimal) if numeric else np.empty((0, len(table)))
    by_column = dict(zip(numeric, values, strict=True))
    is_odd = {numeric[k] for k in np.flatnonzero(np.isinf(values).any(axis=1))}
    copies = roles.LabelCopies(dataset.labels, dataset.recipe.label_column or "")
    chosen: dict[int, list[str] | None] = {}
    copied = chosen.copy()
    for j in candidates:
        names, numbers = None, by_column.get(j)
        if numbers is None or (
            j in is_odd and (j in kept or roles.mixes_categories(table, j, numbers))
        ):
            if numbers is None and j not in kept and not roles.holds_categories(table, j):
                continue
            names, numbers = learn_categories(table, j)
        if j in kept or options.image_shape:
            chosen[j] = names
        elif names is None and roles.is_serial(numbers):
            log.info("The column %r holds serial numbers, so it is no feature.", table.names[j])
        elif names != []:
            (copied if copies.include(numbers, table.names[j], names) else chosen)[j] = names
    if chosen and copied:
        names = [repr(table.names[j]) for j in copied]
        log.info("A copy of the labels, so no feature: %s.", listing(names))
    chosen = chosen or copied  # Then the labels were made from them.
    is_chosen = [chosen.get(j, []) is None for j in numeric]
    return list(chosen), list(chosen.values()), values if all(is_chosen) else values[is_chosen]


def _unnamed_features(
    table: Table,
    columns: roles.Columns,
    dataset: Dataset,
    options: ReadOptions,
    trained: Recipe,
) -> list[int]:
    """The features for a model that knows only how many it needs."""
    features = [j for j in columns.others if not table.is_text(j)]
    if len(features) != trained.n_features or trained.encoder:
        features = _choose_features(table, columns, dataset, options)[0]
    if len(features) != trained.n_features:
        raise ValueError(
            f"{table.sheet.source} has {len(features)} features, and the model needs "
            f"{trained.n_features}."
        )
    return features


def _looks_numeric_only(table: Table, column: int) -> bool:
    """Categories that could be read as numbers: yes and no, and those that the file declares."""
    is_declared = (table.sheet.roles or {}).get(table.names[column]) in ("categories", "label")
    return is_declared or not {"yes", "no"}.isdisjoint(map(str.lower, table.head[column][:8]))


def _ids(table: Table, column: int) -> Sequence[str] | range:
    cells = as_text(table.columns[column])
    if table.names[column] == PANDAS_INDEX and cells.equals(
        as_text(pa.chunked_array([np.arange(len(table))]))
    ):
        return range(len(table))
    if table.is_long_list(column):
        return LazyTexts(cells)
    return usable_ids([text or f"row {row}" for row, text in enumerate(table.listed(column))])


def _cells(table: Table, rows: Sequence[int] | Indices) -> dict[str, list[str]]:
    first = np.min(rows)  # Arrow joins all the blocks that it takes from.
    columns = table.rows.cells[first : np.max(rows) + 1].take(rows - first).columns
    texts = (as_text(column).fill_null("").to_pylist() for column in columns)
    return dict(zip(table.names, texts, strict=True))


def _say_roles(
    table: Table, columns: roles.Columns, features: list[int], categories: Categories
) -> None:
    n_categorical = sum(names is not None for names in categories)
    of_categories = f" ({n_categorical:,} of them categories)" * bool(n_categorical)
    named = {"ids": next(iter(columns.ids), None), "labels": columns.label, "groups": columns.group}
    found = [f"{len(table):,} rows", f"{len(features):,} features{of_categories}"]
    found += [f"{k} from column {table.names[j]!r}" for k, j in named.items() if j is not None]
    found += [] if table.has_header else ["no header"]
    used = {*named.values(), *features}
    unused = [repr(name) for column, name in enumerate(table.names) if column not in used]
    ending = f" Not used: {listing(unused)}." if unused else ""
    log.info("%s: %s.%s", table.sheet.source, ", ".join(found), ending)
