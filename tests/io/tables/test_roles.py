import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RNG = np.random.default_rng(0)
Y = np.sort(RNG.integers(3, size=120))
NAMES = np.array(["moss", "rust", "soot"])[Y]
FRAME = pd.DataFrame(RNG.normal(size=(120, 2)).round(3), columns=["a", "b"]).assign(label=NAMES)
IS_GIVEN = np.arange(120) % 10 == 0
FEW = FRAME.assign(label=np.where(IS_GIVEN, NAMES, ""))


def test_categories_are_features_and_unseen_ones_are_zeros(read):
    plans = ["monthly", "yearly", "Yearly ", "NA"] * 30
    trained = read(FRAME.assign(plan=plans, kids=["0", "1", "3+"] * 40, phone=["Yes", "No"] * 60))
    assert trained.recipe.feature_names[2:] == (
        *("plan = ", "plan = monthly", "plan = yearly"),
        *("kids = 0", "kids = 1", "kids = 3+", "phone = No", "phone = Yes"),
    )
    new = read("phone,kids,plan,b,a\nyes,1,weekly,2,1\nNo,3+,MONTHLY,4,3\n", trained.recipe)
    assert new.read().rows.tolist() == [
        [1, 2, 0, 0, 0, 0, 1, 0, 0, 1],
        [3, 4, 0, 1, 0, 0, 0, 1, 1, 0],
    ]


def test_columns_without_a_header_keep_their_places(read):
    frame = FRAME.assign(plan=["monthly", "yearly"] * 60)[["label", "a", "plan", "b"]]
    trained = read(frame.to_csv(header=False, index=False), label_column="1").recipe
    for content in ("moss,1,yearly,2\n", "1,yearly,2\n"):
        assert read(content, trained).read().rows.tolist() == [[1, 0, 1, 2]]


NO_FEATURES = {
    "code": (FRAME, Y * 10),
    "diagnosis": (FRAME, np.array(list("MRS"))[Y]),
    "target": (FEW, np.where(IS_GIVEN, Y, 0)),
    "filled in with the label": (FEW, np.where(IS_GIVEN, Y + 1, np.nan)),
    "kind": (FEW, np.char.upper(NAMES)),
    "is_moss": (FRAME, (Y == 0).astype(int)),
    "barcode": (FRAME, 10**6 + np.cumsum(RNG.integers(1, 9, 120))),
    "ticket": (FRAME, RNG.permutation(500)[:120]),
    "time": (FRAME, 17 * 10**8 + np.cumsum(RNG.integers(1, 5000, 120))),
    "date": (FRAME, ["2024-03-01", "2024-03-02"] * 60),
    "comment": (FRAME, ["blurred", "fine"] * 60),
    "split": (FRAME, ["train", "test"] * 60),
}


@pytest.mark.parametrize("name", NO_FEATURES)
def test_columns_that_are_no_features_unless_the_user_insists(read, name):
    frame = NO_FEATURES[name][0].assign(**{name: NO_FEATURES[name][1]})
    assert read(frame).recipe.columns == ("a", "b")
    assert read(frame, feature_column=[name]).recipe.columns == ("a", "b", name)


@pytest.mark.parametrize(
    ("frame", "values"),
    [
        (FEW, Y),  # It tells the class of the rows without a label too.
        (FRAME, (Y > 0).astype(int)),
        (FRAME, np.sort(RNG.lognormal(13, 1, 120).astype(int))),
        (FRAME, RNG.integers(18, 80, 120)),
    ],
)
def test_measurements_stay(read, frame, values):
    assert read(frame.assign(size=values)).recipe.columns == ("a", "b", "size")


def test_a_copy_of_labels_from_another_file(read, tmp_path):
    FRAME["label"].to_csv(tmp_path / "labels.csv")
    frame = FRAME.drop(columns="label").assign(code=Y)
    assert read(frame, labels=[tmp_path / "labels.csv"]).recipe.columns == ("a", "b")


def test_labels_are_matched_by_the_column_of_the_same_name(read, tmp_path):
    (tmp_path / "labels.csv").write_text("sample_no,label\n2,x\n3,y\n")
    frame = FRAME.drop(columns="label").assign(id=range(120), sample_no=range(1, 121))
    assert read(frame, labels=[tmp_path / "labels.csv"]).labels[:4].tolist() == ["", "x", "y", ""]


VECTORS = RNG.normal(size=(120, 30)).round(4)


@pytest.mark.parametrize(
    "write",
    [
        lambda row: str(row.tolist()),
        str,
        repr,
        lambda row: str(list(row)),
        lambda row: " ".join(map(str, row)),
        lambda row: ";".join(map(str, row)),
        lambda row: "{" + ",".join(map(str, row)) + "}",
    ],
    ids=["list", "numpy", "array", "scalars", "spaces", "semicolons", "postgres"],
)
def test_a_column_of_vectors_is_expanded(read, write):
    frame = FRAME.assign(embedding=list(map(write, VECTORS)))
    assert_allclose(read(frame).read().rows[:, 2:], VECTORS)
    assert read(frame, ignore_column=["embedding"]).recipe.columns == ("a", "b")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(e="[0.1 0.2 ... 0.8 0.9]"), r"column 'e'.*cut short"),
        (FRAME.assign(e=["[1, 2]"] * 119 + ["[1, 2, 3]"]), r"line 121, column 'e'.*differ"),
        (FRAME.assign(label=VECTORS[:, 0]), r"column 'label'.*continuous"),
        (FRAME.assign(label=RNG.integers(25, 350, 120)), r"column 'label'.*continuous"),
        (FRAME.assign(label=Y - 1), r"-1 .*--is-class -1 or --no-label -1"),
        (FRAME.assign(label=["mosss", *NAMES[1:]]), r"slip for 'moss'"),
        (FRAME.rename(columns={"label": "class"}).assign(target=Y % 2), r"--label-column"),
        (FRAME.assign(c=[f"=A{row}*2" for row in range(120)]), r"column 'c'.*formula"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_column(read, frame, message):
    with pytest.raises(ValueError, match=message):
        read(frame)


def test_a_label_column_of_vectors_never_becomes_features(read):
    assert read(FRAME.assign(label=["[1, 0]", "[0, 1]"] * 60)).recipe.columns == ("a", "b")


def test_cells_are_shown_as_they_were_typed(read):
    shown = read(FRAME.assign(zip=["02134", "10001"] * 60, note=["x", ""] * 60)).cells([118, 1])
    assert shown["a"] == [str(FRAME["a"][118]), str(FRAME["a"][1])]
    assert (shown["zip"], shown["note"]) == (["02134", "10001"], ["x", ""])


def test_minus_one_is_what_the_option_says(read):
    frame = FRAME.assign(label=Y - 1)
    assert set(read(frame, is_class=["-1"]).labels) == {"-1", "0", "1"}
    assert set(read(frame, no_label=["-1"]).labels) == {"", "0", "1"}


def test_numbered_classes_are_not_continuous(read):
    assert len(set(read(FRAME.assign(label=np.arange(120) // 2 * 7)).labels)) == 60
    assert len(set(read(FRAME.assign(label=Y / 2)).labels)) == 3


def test_formulas_without_values(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [("a", "b", "label"), *((k / 2, f"=A{k}*2", "xy"[k % 2]) for k in range(2, 9))]:
        book.active.append(row)
    book.active.append(("=SUM(A2:A8)", "=SUM(B2:B8)", "Total"))
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match=re.escape("row 2, column 'b': the formula =A2*2")):
        read(None, name="book.xlsx")
    assert_array_equal(
        read(None, name="book.xlsx", ignore_column=["b"]).read().rows.T, [np.arange(2, 9) / 2]
    )


def test_all_problems_come_in_one_message(read):
    frame = FRAME.astype(object).assign(c="=A2*2")
    frame.loc[[3, 7], "a"], frame.loc[50, ["b", "label"]] = "#DIV/0!", ["about 3", "rusty"]
    with pytest.raises(ValueError, match="line 5, column 'a'") as caught:
        read(frame)
    for words in ("and line 9", "line 52, column 'b'", "column 'c'", "slip for 'rust'"):
        assert words in str(caught.value)


@pytest.mark.parametrize(
    "options",
    [
        {"sheet": "Data"},
        {"variable": "X"},
        {"channels": "first"},
        {"class_level": 1},
        {"rows_from": "1"},
        {"bands": "1"},
        {"id_column": "nowhere"},
        {"group_column": "nowhere"},
        {"ignore_column": ["nowhere"]},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_option_that_cannot_be_obeyed_is_refused(read, options):
    with pytest.raises(ValueError, match=f"--{next(iter(options)).replace('_', '-')}|nowhere"):
        read(FRAME, **options)


def test_a_column_that_no_file_has_is_refused(read, tmp_path):
    (tmp_path / "labels.csv").write_text("id,label\n0,moss\n")
    with pytest.raises(ValueError, match="--label-column kind: no file has such a column"):
        read(FRAME, labels=[tmp_path / "labels.csv"], label_column="kind")
