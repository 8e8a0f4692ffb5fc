import errno
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import lexatom
from lexatom.io import dataset


@pytest.fixture
def fitted(cli, digits):
    """Write train.npz, test.npz and a model of the first."""
    X, y = digits
    np.savez("train.npz", X=X[:200], y=y[:200])
    np.savez("test.npz", X=X[200:300], y=y[200:300])
    assert cli("fit train.npz -o model --method crc").status == 0
    return lexatom.load("model")


def test_predict_agrees_with_the_library(cli, fitted, digits, monkeypatch):
    monkeypatch.setattr(dataset, "_BATCH_ROWS", 33)
    table, X = cli("predict model test.npz").table(), digits[0][200:300]
    assert table["id"] == list(map(str, range(100)))
    assert table["label"] == list(map(str, fitted.predict(X)))
    confidence = np.array(table["confidence"], float)
    assert_allclose(confidence, fitted.predict_proba(X).max(axis=1), atol=1e-4)


def test_evaluate_agrees_with_the_library(cli, fitted, digits):
    accuracy = fitted.score(digits[0][200:300], digits[1][200:300])
    assert f"accuracy {accuracy:.1%}" in cli("evaluate model test.npz").output
    np.save("bare.npy", digits[0][:5])
    assert "No sample has a label" in cli("evaluate model bare.npy").error()


def test_the_default_method_learns_from_a_fully_labelled_file(cli, fitted, digits):
    assert cli("fit train.npz -o model").status == 0
    assert lexatom.load("model").score(digits[0][200:300], digits[1][200:300]) > 0.85


def test_a_model_of_a_table_checks_column_names_in_python(cli, digits):
    frame, y = pd.DataFrame(digits[0][:60]).add_prefix("p"), digits[1][:60]
    frame.assign(label=y).to_csv("table.csv", index=False)
    assert cli("fit table.csv -o model").status == 0
    assert lexatom.load("model").score(frame, y) > 0.9
    with pytest.raises(ValueError, match="same order"):
        lexatom.load("model").predict(frame.iloc[:, ::-1])


def test_a_model_saved_from_python_matches_columns_by_name(cli, digits):
    frame = pd.DataFrame(digits[0][:100]).add_prefix("p")
    model = lexatom.CRC().fit(frame, digits[1][:100])
    lexatom.save(model, "model")
    frame.iloc[:, ::-1].to_csv("reversed.csv", index=False)
    outcome = cli("predict model reversed.csv")
    assert outcome.table()["label"] == list(map(str, model.predict(frame)))
    assert "feature names" not in outcome.messages


def test_the_model_remembers_how_images_were_read(cli, digit_folder):
    assert cli("fit images -o model --method crc").status == 0
    Image.open("images/two/2.png").resize((40, 40)).convert("RGB").save("large.bmp")
    assert cli("predict model large.bmp").table()["label"] == ["two"]


def test_memory_does_not_grow_with_the_file(cli, fitted, digits, monkeypatch):
    monkeypatch.setattr(dataset, "_BATCH_ROWS", 128)
    peaks = []
    for n_copies in (1, 1, 4):
        np.save("rows.npy", np.tile(digits[0][: 14 * 128], (n_copies, 1)))  # The same batches.
        tracemalloc.start()
        assert cli("predict model rows.npy -o out.csv").status == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < digits[0].nbytes / 2


def test_a_late_error_names_its_row_and_leaves_the_output(cli, fitted, digits, monkeypatch):
    monkeypatch.setattr(dataset, "_BATCH_ROWS", 10)
    X = digits[0][:30].copy()
    X[25, 3] = np.inf
    np.save("rows.npy", X)
    Path("out.csv").write_text("before")
    error = cli("predict model rows.npy -o out.csv").error()
    assert "row 5, column 3. (Rows count from the sample 20.)" in error
    assert Path("out.csv").read_text() == "before"
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("line", ["fit train.npz --method crc", "predict model test.npz"])
def test_a_full_disk_leaves_the_output(cli, fitted, monkeypatch, line):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("out").write_text("before")
    monkeypatch.setattr(os, "fsync", fail)
    assert "out: No space left" in cli(f"{line} -o out").error()
    assert Path("out").read_text() == "before"


@pytest.mark.parametrize(
    "recipe",
    [
        {"bands": (0,)},
        {"columns": (1, 2)},
        {"features": 7},
        {"image_shape": (8, 9), "n_features": 64},
    ],
)
def test_an_inconsistent_recipe_is_refused(cli, fitted, recipe):
    lexatom.save(fitted, "model", metadata={"recipe": recipe})
    assert "not a usable lexatom model file" in cli("predict model test.npz").error()


def test_mistakes_are_named(cli, fitted):
    np.save("narrow.npy", np.ones((3, 5)))
    for line, cause in {
        "predict model narrow.npy": "5 features, and the model needs 64",
        "predict model missing.csv": "missing.csv: No such file",
        "predict test.npz model": "not a usable lexatom model file",
        "predict model test.npz -o model": "is an input",
        "fit train.npz -o train.npz": "is an input",
        "fit train.npz -o nowhere/model": "no folder nowhere",
        "predict model test.npz -o out.xlsx": "must end in .csv",
        "fit train.npz": "--output",
    }.items():
        assert cause in cli(line).error()
