import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexatom.io.options import ReadOptions
from lexatom.io.output import escape, unescape, write_csv
from lexatom.io.readers import read_dataset

IDS = ["cat/a.png", "unlabelled/b é.png", "unlabelled/c.png", "d.png"]
EXPECTED = ["cat", "dog", "", "cat"]


@pytest.fixture
def label(tmp_path):
    def label(content, ids=IDS, given=("cat", "", "", ""), name="labels.csv", **options):
        if content is not None:
            (tmp_path / name).write_text(content, encoding="utf-8")
        named = {} if isinstance(ids, range) else {"ids": ids}
        np.savez(tmp_path / "data.npz", X=np.zeros((len(ids), 2)), y=given, **named)
        options = ReadOptions(labels=[tmp_path / name], **options)
        return read_dataset(tmp_path / "data.npz", options).labels.tolist()

    return label


@pytest.mark.parametrize(
    "content",
    [
        "id,label\nunlabelled/b é.png,dog\nd.png,cat\n",
        "unlabelled/b é.png,dog\nd.png,cat\n",
        "dog\tb é.png\ncat\td.png\n",
        "Label;File\ndog;B É.PNG\nCat ;d\n",
        "My labels\n\nphoto,animal\nb e\u0301,dog\n./d.png,cat\n",
        "id,label\nC:\\data\\unlabelled\\b é.png,dog\n/home/me/d.png,cat\n",
        ",image,label\n0,b é.png,dog\n1,d.png,cat\n",
        "id,label,confidence\ncat/a.png,,0.5\nb é.png,dog,\nc.png,,\nd.png,cat,1\nd.png,cat,1\n",
        "label\ncat\ndog\n\ncat\n",
        "cat\ndog\n\ncat\n",
    ],
)
def test_forms_of_a_labels_file(label, content):
    assert label(content) == EXPECTED


def test_workbook_and_array(label, tmp_path):
    pd.DataFrame({"id": IDS, "label": EXPECTED}).to_excel(tmp_path / "labels.xlsx")
    assert label(None, name="labels.xlsx") == EXPECTED
    np.save(tmp_path / "y.npy", [3, -1, 4, 3])
    assert label(None, name="y.npy", given=[""] * 4) == ["3", "", "4", "3"]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,label\n3,5\n1.0,4\n", {}),
        (",label\n3,5\n1,4\n", {}),
        (",0\n1,4\n3,5\n", {}),
        ("row,label\n2,4\n4,5", {}),
        ('"","x"\n"2","4"\n"4","5"', {}),
        ("3,5\n1,4\n", {"rows_from": "0"}),
        ("id,label\n4,5\n2,4\n", {"rows_from": "1"}),
    ],
)
def test_row_numbers(label, content, options):
    assert label(content, ids=range(4), given=[""] * 4, **options) == ["", "4", "", "5"]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("id,label\nd.png,dog\n", IDS),
        ("label\na\nb\na\nb\n", range(4)),
        ("id,label,source,model_label\n1,a,given,\n2,b,given,\n", range(4)),
    ],
)
def test_rows_from_is_refused_where_no_rows_are_numbered(label, content, ids):
    with pytest.raises(ValueError, match=r"--rows-from 1 does not apply to .*labels\.csv"):
        label(content, ids=ids, rows_from="1")


def test_rows_from_shifts_no_output_beside_the_numbered_file(tmp_path):
    np.savez(tmp_path / "data.npz", X=np.zeros((4, 2)))
    files = [tmp_path / "rows.csv", tmp_path / "output.csv"]
    files[0].write_text("row,label\n1,cat\n")
    files[1].write_text("id,label,source,model_label\n2,dog,given,\n3,dog,given,\n")
    dataset = read_dataset(tmp_path / "data.npz", ReadOptions(labels=files, rows_from="1"))
    assert dataset.labels.tolist() == ["cat", "", "dog", "dog"]


def test_row_names_from_r_count_from_one(label):
    assert label('"","x"\n"1","a"\n"2","b"', ids=range(4), given=[""] * 4) == ["a", "b", "", ""]


def test_ids_that_a_spreadsheet_stripped_of_zeros(label):
    assert label("id,label\n7,dog\n", ids=["001", "007", "010", "070"])[1] == "dog"


def test_a_later_label_wins_and_that_is_said(label, caplog):
    with caplog.at_level("INFO"):
        assert label("id,label\na.png,dog\n")[0] == "dog"
    assert "1 replace earlier" in caplog.text


def test_unknown_ids_are_pointed_out(label, caplog):
    assert label("id,label\nd.png,dog\ne.png,dog\n")[3] == "dog"
    assert "'e.png' (line 3)" in caplog.text


def test_only_changed_and_confirmed_guesses_count(label):
    rows = ["a.png,dog,predicted,dog", "b é.png,dog,predicted,cat", "c.png,7,predicted,007"]
    content = "\n".join(["id,label,source,model_label", *rows, "d.png,cat,checked,cat"])
    assert label(content) == EXPECTED


NUMBERED = [f"{number}.png" for number in range(4)]
TASKS = [
    {
        "id": task,
        "data": {"image": f"/data/upload/3/0c0ffee{task}-{number}.png"},
        "annotations": [
            {"was_cancelled": True, "result": []},
            {"result": [{"from_name": "kind", "value": {"choices": [name]}}]},
        ][: 2 * bool(name)],
        "predictions": [{"result": [{"value": {"choices": ["guess"]}}]}],
    }
    for task, (number, name) in enumerate([(1, "dog"), (2, ""), (3, "cat")])
]
EXPORTS = {
    "counter.csv": "id,filename,label\n1,3.png,cat\n2,1.png,dog\n",
    "other format.csv": "id,filename,label\n1,3.jpg,cat\n2,1.jpg,dog\n",
    "numbers.csv": "id,image_id,label\n1,3,cat\n2,1,dog\n",
    "spaces.csv": "my photos/3.png  cat\nmy photos/1.png  dog\n",
    "spaces.txt": "3.png cat\n1.png dog\n",
    "studio.csv": "annotator,choice,id,image\n1,cat,1,/data/upload/1/0c0ffee0-3.png\n"
    "1,dog,2,/data/local-files/?d=my%20photos/1.png\n",
    "studio.json": json.dumps(TASKS),
    "studio-min.json": json.dumps(
        [
            {"image": "s3://bucket/3.png", "id": 1, "choice": "cat", "annotator": 1},
            {"image": "https://host.example/1.png?v=2", "id": 2, "choice": "dog", "annotator": 1},
        ]
    ),
    "fiftyone.json": json.dumps({"classes": ["cat", "dog"], "labels": {"1": 1, "2": None, "3": 0}}),
    "samples.json": json.dumps(
        {
            "samples": [
                {"_id": {"$oid": "a"}, "filepath": f"data/{name}", "tags": [], "ground_truth": mark}
                for name, mark in [("1.png", {"label": "dog"}), ("3.png", {"label": "cat"})]
            ]
        }
    ),
    "_classes.csv": "filename, Unlabeled, cat, dog\n1_png.rf.9a1b.jpg, 0, 0, 1\n"
    "2_png.rf.77c2.jpg, 1, 0, 0\n3_png.rf.03de.jpg, 0, 1, 0\n",
    "_annotations.coco.json": json.dumps(
        {
            "images": [{"id": 0, "file_name": "3.png"}, {"id": 1, "file_name": "1.png"}],
            "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
            "annotations": [{"image_id": 0, "category_id": 1}, {"image_id": 1, "category_id": 2}],
        }
    ),
    "plain.json": json.dumps({"1.png": "dog", "3.png": "cat"}),
    "metadata.jsonl": '{"file_name": "1.png", "label": "dog"}\n'
    '{"file_name": "3.png", "label": "cat"}',
}


@pytest.mark.parametrize("name", EXPORTS)
def test_labels_reach_the_files_that_they_name(label, name):
    assert label(EXPORTS[name], ids=NUMBERED, name=name) == EXPECTED


def test_spaces_within_labels(label):
    for content in ("a b\nc d\na b\nc d", "0.png a b\n1.png c d\n2.png e\n3.png c d"):
        assert label(content, ids=NUMBERED, name="labels.txt")[:2] == ["a b", "c d"]


def test_a_column_is_named_by_its_number(label):
    assert label("1.png,dog,day\n3.png,cat,day\n", ids=NUMBERED, label_column="2") == EXPECTED


def test_an_output_knows_its_classes_without_the_data(label):
    with pytest.raises(ValueError, match="slip for 'harbor'"):
        label("id,label,guess\nd.png,harbour,harbor", given=[""] * 4)


def test_a_trip_through_a_spreadsheet(label):
    ids, given = ["007", "crème", "1.50", "x"], ["007", "café", "", ""]
    content = "\ufeffid,label\n1.5,7\n" + "crème,café\nx,café".encode().decode("cp1252")
    assert label(content, ids=ids, given=given) == ["007", "café", "007", "café"]


def test_repeated_ids_are_told_apart(label):
    assert label("id,label\np #2,dog\nr,cat", ids=["p", "p", "q", "r"]) == EXPECTED


@pytest.mark.parametrize("slip", ["harbour", "hrabor", "harbr", "har bor", "harbór", "Harbors"])
def test_a_slip_stops_the_run_unless_it_is_meant(label, slip):
    content, given = f"id,label\nd.png,{slip}", ["harbor", "forest", "", ""]
    with pytest.raises(ValueError, match=f"'{slip}'.* slip for 'harbor'.*--is-class"):
        label(content, given=given)
    assert label(content, given=given, is_class=[slip])[3] == slip


@pytest.mark.parametrize(
    ("old", "new"),
    [("cat", "car"), ("type A", "type B"), ("class1", "class2"), ("CD4+", "CD4-"), ("IIa", "IIb")],
)
def test_a_new_class_is_announced(label, caplog, old, new):
    with caplog.at_level("INFO"):
        assert label(f"id,label\nd.png,{new}", given=[old, old, "", ""])[3] == new
    assert f"a new class: '{new}'" in caplog.text


@pytest.mark.parametrize(
    ("content", "ids", "message"),
    [
        ("id,label\nx.png,dog\n", IDS, "No id .* names a sample"),
        ("id,label\nd.png,dog\nd.png,cat\n", IDS, "line 3.* both 'dog' and 'cat'"),
        ("id,label\n1.png,dog\n", ["a/1.png", "b/1.png", "c", "d"], "fits 2 samples"),
        ("id,label\n0,a\n4,b\n", range(4), "ids count from 0"),
        ("id,label\n1,a\n2,b\n3,a\n", range(4), "from 0 or from 1.*--rows-from"),
        ("row,label\n1,a\n3,b\n", range(4), "from 0 or from 1.*--rows-from"),
        ("id,label\n1,a\n2,b\n3,a\n4,b\n", NUMBERED, "from 0 or from 1"),
        ("left,right,label\n0.png,1.png,a\n2.png,3.png,b\n", NUMBERED, "--id-column"),
        ("id,filename,label\n1,x.png,a\n2,y.png,b\n", NUMBERED, "No id .* names a sample"),
        ("id,sample,label\n1,3,a\n2,1,b\n", NUMBERED, "--id-column"),
        ('"","x"\n"1","a"\n"2","b"', NUMBERED, "--rows-from 1"),
        ("".join(f"{name}=cat\n" for name in NUMBERED), NUMBERED, "no column with the ids"),
        ("id,label,source,model_label\nd.png,dog,wrong,dog\n", IDS, "write 'given' to confirm"),
        ("id,label\n7,a\n", ["7", "007", "8", "9"], "fits 2 samples"),
        ("id,label\n8,a\n1.23457E+17,b", ["123456789012345678", "7", "8", "9"], "rounded"),
        ("id,label,source\nd.png,dog,predicted\n", IDS, "Keep only the labels that you have"),
        ("file,cat,dog\nd.png,1,1\n", IDS, "only one class"),
        ('image,choice\nd.png,"{""choices"": [""a"", ""b""]}"\n', IDS, "only one class"),
        ("id,kind,note\nd.png,dog,x\n", IDS, "--label-column"),
        ("id\n" + "\n".join(IDS), IDS, "no column called 'label'"),
        ("".join(f'"{name};cat"\n' for name in IDS), IDS, "no column with the ids"),
        ("label\ncat\ndog\n", IDS, "2 labels and no ids"),
    ],
)
def test_a_doubt_is_named(label, content, ids, message):
    with pytest.raises(ValueError, match=message):
        label(content, ids=ids)


def test_our_own_output_reads_back(label):
    ids, labels = ["=a.png", "-b, c.png", '"d".png', "@e"], ["=1+1", "<b>", "'=x", "-2"]
    write_csv(file := io.BytesIO(), [{"id": ids, "label": labels, "confidence": [0.5] * 4}])
    assert file.getvalue().decode().splitlines()[1] == "'=a.png,'=1+1,0.5000"
    assert label(file.getvalue().decode(), ids=ids) == labels


@given(st.text("='+-@1a \t"))
def test_escaped_text_is_no_formula_and_can_be_restored(text):
    assert unescape(escape(text)) == text
    assert not escape(text).lstrip().startswith(("=", "@", "+a", "-a"))


@pytest.mark.parametrize("prefix", ["", "s"])
def test_answers_reach_rows_whose_id_is_blank_or_repeated(tmp_path, prefix):
    data, answers = tmp_path / "t.csv", tmp_path / "t.csv.answers.csv"
    data.write_text(f"id,a\n{prefix}5,0.1\n{prefix}7,0.2\n,0.3\n{prefix}7,0.4\n{prefix}9,0.5\n")
    rows = zip(read_dataset(data).ids, "abcde", strict=True)
    answers.write_text("id,label,note\n" + "".join(f"{key},{name},\n" for key, name in rows))
    assert read_dataset(data, ReadOptions(labels=[answers])).labels.tolist() == list("abcde")
