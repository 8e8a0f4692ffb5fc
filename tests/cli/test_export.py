import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lexatom.workflows.export import split


@pytest.fixture
def rows(cli, rng):
    """``t.csv``: 120 rows of 30 patients in two classes, of which 20 rows have a label."""
    kinds = np.arange(120) % 30 % 2
    frame = pd.DataFrame(rng.normal(size=(120, 3)) + 5 * kinds[:, None], columns=list("abc"))
    frame = frame.round(3).assign(patient=[f"p{row % 30}" for row in range(120)], truth=kinds)
    labels = np.where(np.arange(120) < 20, np.array(["no", "yes"])[kinds], "")
    frame.drop(columns="truth").assign(label=labels).to_csv("t.csv", index=False)
    return frame


def test_class_folders_hold_the_files_and_copies_share_a_split(cli, digit_folder):
    for name in list(digit_folder)[20:50]:
        shutil.copy(f"images/{name}", f"images/{name}.copy.png")
    before = {path: path.read_bytes() for path in Path("images").rglob("*.png")}
    outcome = cli("export images -o out --split 60,20,20")
    assert "Wrote 120 samples in 3 classes" in outcome.messages
    table = pd.read_csv("out/labels.csv")
    originals = table["id"].str.removesuffix(".copy.png")
    assert np.mean(table["label"] == originals.map(digit_folder)) > 0.95
    assert table.groupby(originals)["split"].nunique().max() == 1
    assert table["split"].value_counts()["train"] == pytest.approx(72, abs=4)
    for row in table.itertuples():
        assert Path(row.file).parts[:2] == (row.split, row.label)
        assert Path("out", row.file).read_bytes() == before[Path("images", row.id)]
    assert before == {path: path.read_bytes() for path in Path("images").rglob("*.png")}


def test_answers_win_junk_is_left_out_and_any_name_makes_a_safe_folder(cli, digit_folder):
    first, second, third, *_ = (name for name in digit_folder if "unlabelled" in name)
    Image.open(f"images/{third}").save("images/unlabelled/old.gif")
    answers = [(first, "../up"), (second, "(junk)"), ("unlabelled/old.gif", "A/b")]
    pd.DataFrame(answers, columns=["id", "label"]).to_csv("images.answers.csv", index=False)
    outcome = cli("export images -o out --links --split 80,20")
    assert "junk" in outcome.messages
    table = pd.read_csv("out/labels.csv", index_col="id")
    assert second not in table.index
    assert Path(table["file"][first]).parts[1] == "_._up"
    assert Path("out", table["file"][first]).samefile(f"images/{first}")
    assert table["file"]["unlabelled/old.gif"].endswith("/A_b/old.png")


def test_a_class_too_small_to_split_keeps_its_place_in_each(cli, digit_folder):
    Path("images.answers.csv").write_text(
        pd.Series(digit_folder | {"unlabelled/89.png": "odd"}).to_csv(
            header=["label"], index_label="id"
        )
    )
    assert "The test split has no sample of odd" in cli("export images -o out --split 8,2").messages
    assert sorted(path.name for path in Path("out/test").iterdir()) == ["odd", "one", "two", "zero"]


def test_a_table_keeps_its_cells_and_its_groups_and_guesses_stay_guesses(cli, rows):
    assert cli("export t.csv -o out.csv --split 50,50 --group-column patient").status == 0
    table = pd.read_csv("out.csv")
    assert table[["a", "patient"]].equals(rows[["a", "patient"]])
    assert (table["label"] == "yes").tolist() == rows["truth"].astype(bool).tolist()
    assert table.groupby("patient")["split"].nunique().max() == 1
    again = cli("export t.csv -o again.csv --labels out.csv --group-column patient")
    assert "100 of the labels are the model's" in again.messages


def test_only_ok_leaves_out_a_suspect_label(cli, rows):
    Path("mine.csv").write_text("id,label\n40,yes\n")
    assert (
        cli("export t.csv -o out --answers mine.csv --only-ok --group-column patient").status == 0
    )
    table = pd.read_csv("out/labels.csv")
    assert set(table["status"]) == {"ok"}
    assert 40 not in set(table["id"])
    assert len(table) > 110


def test_rows_of_pixels_become_images(cli, digits):
    images, y = (digits[0][:60] * 15).astype(np.uint8).reshape(-1, 8, 8), digits[1][:60]
    np.savez("d.npz", X=images, y=y)
    assert cli("export d.npz -o out").status == 0
    with Image.open(f"out/{y[7]}/7.png") as image:
        assert np.array_equal(image, images[7])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("images -o images/out", "lies within images"),
        ("images/one -o images/two", "not an empty folder"),
        ("images -o out --split 80", "like 80,10,10"),
        ("images -o out --answers none.csv", "none.csv"),
        ("images/unlabelled -o out", "No sample has a label"),
    ],
)
def test_impossible_exports_are_refused(cli, digit_folder, arguments, cause):
    assert cause in cli(f"export {arguments}").error()
    assert not Path("out").exists()


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 12)), min_size=1), st.integers(0, 9))
def test_a_split_keeps_groups_whole_and_shares_each_class_out(samples, seed):
    labels, groups = np.array(samples).T
    groups, is_test = 3 * groups + labels, np.zeros(len(labels), bool)
    parts = split(labels, groups, np.array([8, 1, 1]), is_test, seed)
    assert all(len(set(parts[groups == group])) == 1 for group in groups)
    for label in set(labels):
        assert len(set(parts[labels == label])) == min(len(set(groups[labels == label])), 3)
    is_test[0] = True
    assert split(labels, groups, np.array([8, 0, 2]), is_test, seed)[0] == 2


def test_answers_survive_a_spreadsheet_and_a_typist(cli, rows):
    rows[list("abc")].assign(id=[f"{row:03}" for row in range(120)]).to_csv("z.csv", index=False)
    Path("z.csv.answers.csv").write_text("id,label\n0,dog\n1,cat\n3,cat\n5,Cat\n")
    assert cli("export z.csv -o out.csv --id-column id").status == 0
    given = pd.read_csv("out.csv", dtype=str).query("source == 'given'")
    assert given["id"].tolist() == ["000", "001", "003", "005"]
    assert given["label"].tolist() == ["dog", "cat", "cat", "cat"]


def test_negative_numbers_stay_numbers(cli, rows):
    table = pd.read_csv("t.csv").assign(c=-1e-7 * np.arange(1, 121))
    table.to_csv("t.csv", index=False)
    assert cli("export t.csv -o out.csv --group-column patient").status == 0
    assert pd.read_csv("out.csv")["c"].tolist() == pytest.approx(table["c"].tolist())


def test_variants_share_a_split_although_the_data_had_no_labels(cli, rng):
    sources = np.repeat(np.arange(150), 3)
    np.save("x.npy", rng.normal(size=(150, 60))[sources] + 0.6 * rng.normal(size=(450, 60)))
    answers = "".join(f"{row},{'abc'[sources[row] % 3]}\n" for row in range(0, 450, 6))
    Path("x.npy.answers.csv").write_text(f"id,label\n{answers}")
    assert cli("export x.npy -o out.csv --split 50,50").status == 0
    assert pd.read_csv("out.csv").groupby(sources)["split"].nunique().mean() < 1.05
