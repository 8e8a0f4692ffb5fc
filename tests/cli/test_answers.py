"""What a person typed is never lost, and what the model guessed never passes for it."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lexatom.cli import console

LABEL = "label t.csv --method crc"


@pytest.fixture
def table(cli, digits):
    """Write ``t.csv``: 60 zeros, ones and twos, called 000 to 002, of which 15 have a label."""
    X, y = (part[digits[1] < 3][:60] for part in digits)
    labels = [f"{label:03d}" * (row < 15) for row, label in enumerate(y)]
    pd.DataFrame(X).add_prefix("p").assign(label=labels).to_csv("t.csv", index=False)
    assert cli(f"{LABEL} -o out.csv").status == 0
    return Path("out.csv")


EDITS = {
    "a label": lambda content: content.replace(b"\n40,00", b"\n40,10"),
    "a confirmation": lambda content: content.replace(b"predicted", b"given", 1),
    "the last rows": lambda content: b"".join(content.splitlines(True)[:30]),
    "a new row": lambda content: content + b"61,001\n",
    "a new column": lambda content: content.replace(b"\n", b",x\n"),
    "the encoding": lambda content: content.decode().encode("utf-16"),
    "everything": lambda content: b"40;cat",
}


@pytest.mark.parametrize("edit", EDITS)
def test_no_command_overwrites_an_edited_table(cli, table, edit):
    table.write_bytes(edited := EDITS[edit](table.read_bytes()))
    for command in (
        "label t.csv",
        "fit t.csv",
        "suggest t.csv",
        "predict m t.csv",
        "compare t.csv",
    ):
        assert "out.csv has been edited" in cli(f"{command} -o out.csv").error()
    assert table.read_bytes() == edited


def test_an_untouched_output_is_replaced_wherever_it_came_from(cli, table, monkeypatch):
    Path("piped.csv").write_bytes(cli(LABEL).output.encode())
    monkeypatch.setenv("LEXATOM_CACHE", "another machine")
    compare = "compare t.csv --methods crc --baselines none --splits 1 --budget 1 --jobs 1"
    for command in ("fit t.csv --method crc", compare, compare, LABEL):
        assert cli(f"{command} -o piped.csv").status == 0
    assert Path("piped.csv").read_bytes() == table.read_bytes()


def test_an_edit_during_the_run_is_kept(cli, table):
    def parts():
        table.write_text("id,label\n40,cat\n")
        yield {"id": [1]}

    with pytest.raises(ValueError, match="has been edited"):
        console.write_table(table, parts())
    assert "cat" in table.read_text()


def test_only_changed_and_confirmed_rows_come_back(cli, table):
    edited = pd.read_csv(table)  # As a spreadsheet does, this makes 1 of 001.
    edited.loc[40, "label"] = (edited["label"][40] + 1) % 3
    edited.loc[41, "source"] = "given"
    edited[::-1].to_csv(table, index=False, sep=";", decimal=",", encoding="utf-8-sig")
    again = cli(f"{LABEL} --labels out.csv").table()
    assert np.flatnonzero(np.array(again["source"]) == "given").tolist() == [*range(15), 40, 41]
    assert again["label"][40] == f"{edited['label'][40]:03d}"
    assert set(again["label"]) == {"000", "001", "002"}


def test_predictions_never_replace_given_labels(cli, table):
    frame = pd.read_csv("t.csv", dtype=str)
    assert cli("fit t.csv --method crc -o model").status == 0
    assert cli("predict model t.csv -o new.csv").status == 0
    frame.loc[0, "label"] = "002"
    frame.to_csv("t.csv", index=False)
    again = cli(f"{LABEL} --labels new.csv").table()
    assert (again["label"][0], again["source"].count("given")) == ("002", 15)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
def test_names_that_are_not_utf8_come_back(cli, digit_folder):
    Path("images/unlabelled/40.png").rename(os.fsdecode(b"images/unlabelled/caf\xe9.png"))
    (name,) = set(cli("label images --method crc").table()["id"]) - set(digit_folder)
    Path("more.csv").write_text(f"id,label\n{name},two\n")
    assert cli("label images --method crc --labels more.csv").table()["source"].count("given") == 16


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /proc.")
def test_an_unwritable_output_is_refused_before_the_fit(cli, table):
    outcome = cli("label t.csv -o /proc/out.csv")
    assert "Cannot write" in outcome.error()
    assert "Fitting" not in outcome.messages


@pytest.mark.skipif(sys.platform == "win32", reason="It needs /dev and signals.")
def test_a_log_is_added_to_and_a_hang_up_leaves_no_part_file(tmp_path):
    script = """
import os, signal, sys
from pathlib import Path
from lexatom.cli.console import run_guarded, write_table

def parts():
    yield {"id": [1]}
    os.kill(os.getpid(), signal.SIGHUP)

write_table(Path("/dev/stdout"), [{"id": [7]}])
sys.exit(run_guarded(lambda: write_table(Path("out.csv"), parts())))
"""
    (tmp_path / "log").write_text("before\n")
    with (tmp_path / "log").open("a") as log:
        done = subprocess.run(
            [sys.executable, "-c", script],
            stdout=log,
            cwd=tmp_path,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        )
    assert done.returncode == console.INTERRUPTED
    assert (tmp_path / "log").read_text().startswith("before\nid,checksum\n7,")
    assert [path.name for path in tmp_path.iterdir()] == ["log"]


def test_answers_beside_the_data_count_as_labels(cli, table):
    answers = "id,label,note\n0,001,\n1,,skipped\n40,new,\n41,new,region\n"
    Path("t.csv.answers.csv").write_text(answers)
    Path("more.csv").write_text("id,label\n40,000\n42,New\n")

    def labels(options):
        found = cli(f"{LABEL} {options}").table()["label"]
        return [found[row] for row in (0, 1, 40, 41, 42)]

    assert labels("--labels more.csv") == ["001", "001", "New", "New", "New"]
    assert labels("--labels t.csv.answers.csv --labels more.csv")[2] == "000"
    assert "17 of them labelled, in 4 classes" in cli("fit t.csv --method crc -o model").messages
    assert "of 17;" in cli("evaluate model t.csv").output
    assert {"40", "41"}.isdisjoint(cli("suggest t.csv -n 60").table()["id"])


def test_answers_for_other_data_are_refused(cli, table):
    Path("t.csv.answers.csv").write_text("id,label,note\n")
    assert cli(LABEL).status == 0
    Path("t.csv.answers.csv").write_text("id,label,note\na.png,001,\n")
    assert "No id in t.csv.answers.csv" in cli(LABEL).error()
