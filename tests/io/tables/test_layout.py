import threading
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from lexatom.io.options import ReadOptions
from lexatom.io.readers import read_dataset
from lexatom.io.tables import delimited, features, table
from lexatom.io.tables.rows import TableSamples
from lexatom.io.tables.sheets import Numeric
from lexatom.io.tables.text import LazyTexts

X = np.random.default_rng(0).normal(3, 1, (24, 6)).round(2)
LABELS = ["moss", "rust"] * 12
FRAME = pd.DataFrame(X, columns=list("pqrstu")).assign(label=LABELS)
NAMED = FRAME.assign(name=[f"film {row}" for row in range(24)]).set_index("name")


def with_header(*names, first=()):
    body = pd.concat([*first, pd.DataFrame(X)], axis=1).to_csv(header=False, index=False)
    return ",".join(map(str, names)) + "\n" + body


@pytest.mark.parametrize(
    "content",
    [
        with_header("Variety", 400, 402, 404, 406, 408, 410, first=[FRAME["label"]]),
        with_header("Variety", 4.5, 4.1, 3.7, 3.3, 2.9, 2.5, first=[FRAME["label"]]),
        with_header("", 1801.2, 1799.3, 1797.4, 1795.5, 1793.6, 1791.7, first=[FRAME["label"]]),
        with_header(400, 402, 404, 406, 408, 410),
        with_header(1, 2, 3, 4, 5, 6),
        with_header(1.5, 2, 2.5, 3, 3.5, 4),
        with_header("moisture", 402, 404, 406, 408, 410),
        with_header("gene", 7157, 672, 1956, 5290, 3845, 4609, first=[FRAME["label"]]),
        "Spectra of 2024\n\n" + with_header(400, 402, 404, 406, 408, 410),
        "a,b,c,d,e,f\n" + with_header(400, 402, 404, 406, 408, 410),
    ],
    ids=lambda content: content.splitlines()[0],
)
def test_a_header_of_numbers_is_no_sample(read, content):
    assert_array_equal(read(content).read().rows[:, -6:], X)


@settings(max_examples=40)
@given(
    st.integers(0, 10**6), st.integers(2, 12), st.sampled_from(["normal", "poisson", "exponential"])
)
def test_a_first_sample_is_never_taken_for_a_header(tmp_path_factory, seed, width, law):
    rows = getattr(np.random.default_rng(seed), law)(size=(30, width)).round(3) + 1
    path = tmp_path_factory.mktemp("bare") / "rows.csv"
    pd.DataFrame(rows).assign(label=["a", "b"] * 15).to_csv(path, header=False, index=False)
    try:
        assert len(read_dataset(path)) == 30
    except ValueError as error:
        assert "--header" in str(error)  # noqa: PT017


def test_a_doubtful_first_row_needs_the_option(read):
    content = with_header(900, 72, 310, 55, 640, 81)
    with pytest.raises(ValueError, match=r"line 1 .* is a header.*--header or --no-header"):
        read(content)
    assert (len(read(content, header=True)), len(read(content, header=False))) == (24, 25)


def test_a_class_called_target_makes_no_header(read):
    assert len(read(FRAME.replace("moss", "target").to_csv(header=False, index=False))) == 24


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_nothing_but_categories(read, rng, header):
    frame = pd.DataFrame(rng.choice(list("xyz"), (24, 3)), columns=["cap", "stem", "kind"])
    dataset = read(frame.to_csv(header=header, index=False), label_column="kind" if header else "3")
    assert dataset.labels.tolist() == frame["kind"].tolist()
    assert dataset.read().rows.shape == (24, 6)


def test_samples_in_columns(read):
    dataset = read("A title\n" + NAMED.T.to_csv(), samples_in="columns")
    assert (dataset.ids, dataset.labels.tolist()) == (list(NAMED.index), LABELS)
    assert_array_equal(dataset.read().rows, X)


@pytest.mark.parametrize("name", ["Total Recall", "Max", "Count", "Mean Girls", "Total", "Average"])
@pytest.mark.parametrize("row", [0, 9, 23])
def test_a_name_alone_makes_no_total(read, name, row):
    assert read(NAMED.rename({f"film {row}": name}).to_csv()).ids[row] == name


def test_totals_are_known_by_their_numbers(read):
    footer = NAMED.drop(columns="label").agg(["sum", "mean", "min", "max", "std"]).round(2)
    north = NAMED[:10].drop(columns="label").agg(["sum"]).set_axis(["North total"])
    content = pd.concat([NAMED[:10], north, NAMED[10:], footer]).rename_axis("name").to_csv()
    assert_array_equal(read(content).read().rows, X)
    assert len(read(content, totals="keep")) == 30


def test_a_total_that_does_not_add_up_needs_the_option(read):
    content = NAMED[:23].to_csv() + "Total,50,51,52,53,54,55,\n"
    with pytest.raises(ValueError, match=r"line 25 .*--totals skip or --totals keep"):
        read(content)
    assert (len(read(content, totals="skip")), len(read(content, totals="keep"))) == (23, 24)


def test_a_sample_without_any_value_keeps_its_row(read):
    assert read(NAMED.to_csv() + "film 24,,,,,,,\nSource: a survey,,,,,,,\n").ids[-1] == "film 24"


def test_rows_of_the_wrong_length(read):
    lines = NAMED.to_csv().splitlines()
    assert len(read("\n".join([*lines, "film 24,1,2,3,4,5,6"]))) == 25
    with pytest.raises(ValueError, match="line 26 has fewer fields"):
        read("\n".join([*lines, "film 24,1,2,3"]))
    with pytest.raises(ValueError, match="more fields"):
        read("\n".join([lines[0].replace("p,q", "pq"), *lines[1:]]))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "HEAD_ROWS", 16)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 1)
    monkeypatch.setattr(delimited, "_BLOCK_ROWS", 1)


LATE = {
    "plain": lambda line: line,
    "blank row": lambda line: "\n,,,,,,,\n" + line,
    "comment": lambda line: "# day two, 9:00\n" + line,
    "note": lambda line: "Second day\n" + line,
    "header": lambda line: NAMED.to_csv().splitlines()[0] + "\n" + line,
    "spaces": lambda line: line.replace(",", " , "),
    "quotes": lambda line: '"' + line.replace(",", '", "') + '"',
    "line break": lambda line: line.replace("moss", '"moss\n"'),
    "currency": lambda line: line.replace(",", ",$", 1),
}


@pytest.mark.parametrize("form", LATE)
@pytest.mark.parametrize("is_streamed", [False, True])
def test_what_lies_beyond_the_head(read, small_blocks, monkeypatch, form, is_streamed):
    trained = read(NAMED.to_csv()).recipe if is_streamed else None
    monkeypatch.setattr(features, "_STREAMED_BYTES", 0)
    lines = NAMED.to_csv().splitlines()
    lines[21] = LATE[form](lines[21])
    dataset = read("\n".join([*lines, "Total," + ",".join(map(str, X.sum(axis=0))) + ","]), trained)
    assert (dataset.ids, dataset.labels.tolist()) == (list(NAMED.index), LABELS)
    assert isinstance(dataset.samples, TableSamples) == is_streamed
    assert_array_equal(dataset[19:23].read().rows, X[19:23])
    assert_array_equal(dataset.read().rows, X)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("moss", '"moss', "line 22: unmatched quotes"), (",", ",x", "line 22, column 'p'")],
)
def test_a_late_mistake_has_its_line(read, small_blocks, old, new, message):
    lines = NAMED.to_csv().splitlines()
    lines[21] = lines[21].replace(old, new, 1)
    with pytest.raises(ValueError, match=message):
        read("\n".join(lines))


@pytest.mark.parametrize("broken", [2, 18])
def test_line_breaks_in_cells_count_as_lines(read, small_blocks, monkeypatch, broken):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 2**20)
    frame = NAMED.assign(note="", p=NAMED["p"].mask(np.arange(len(NAMED)) == 20))
    frame.iloc[broken, -1] = 'one\n\n"three"'
    dataset = read(frame.to_csv())
    assert (dataset.ids, dataset.labels.tolist()) == (list(NAMED.index), LABELS)
    assert "line 24, column 'p'" in dataset.first_gap


def test_two_stray_quotes_do_not_swallow_the_rows_between(read, small_blocks, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 2**20)
    lines = NAMED.to_csv().splitlines()
    lines[19], lines[22] = '"' + lines[19], '"' + lines[22]
    with pytest.raises(ValueError, match="line 20: unmatched quotes"):
        read("\n".join(lines))


@pytest.mark.parametrize("last", ["s7", "", "é", "'=1", "x" * 200, "a long name/s9999"])
def test_many_ids_are_read_as_few_are(read, monkeypatch, last):
    ids = [*(f"a long name/s{k}" if k % 2 else f"s{k}" for k in range(299)), last]
    ids[7] = "s7"
    frame = pd.DataFrame({"id": ids, "x": np.linspace(0, 1, 300), "label": ["a", "b"] * 150})
    expected = read(frame).ids
    monkeypatch.setattr(table, "_FEWEST_HASHED_ROWS", 1)
    found = read(frame).ids
    assert isinstance(found, LazyTexts) == (last == "a long name/s9999")
    assert (list(found), found[3:9], found[np.int64(-1)]) == (expected, expected[3:9], expected[-1])


def test_an_abandoned_reader_waits_for_no_thread(tmp_path, small_blocks, monkeypatch):
    """The garbage collector may close it while holding a lock that waiting needs."""
    NAMED.to_csv(path := tmp_path / "a.csv")
    blocks, joined = iter(delimited.read_text(path, None).blocks(Numeric())), []
    assert len(list(islice(blocks, 2))) == 2
    monkeypatch.setattr(threading.Thread, "join", lambda thread: joined.append(thread))
    blocks.close()
    assert not joined


def test_an_accent_far_down_decides_the_encoding(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"a,label\n" + b"0.5,x\n1.5,y\n" * 9000 + b"2.5,caf\xe9\n")
    assert read_dataset(tmp_path / "a.csv", ReadOptions()).labels[-1] == "café"


def test_minus_signs_alone_show_that_a_file_is_utf_8(read):
    values = np.random.default_rng(0).normal(2000, 900, (320, 2)).round(2)
    frame = pd.DataFrame(values, columns=["mass", "load"]).assign(label=["moss", "rust"] * 160)
    text = frame.rename(index="plot {}".format).to_csv().replace("-", "\u2212")
    assert_array_equal(read(text).read().rows, values)
