import re
from pathlib import Path

import pandas as pd

from lexatom.workflows.digits import write_digits

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorial_runs_and_labels_most_digits_rightly(cli, digits):
    write_digits()
    answers = "".join(f"{row}.png,{digits[1][row]}\n" for row in range(100, 300))
    Path("lexatom-digits.answers.csv").write_text(f"id,label\n{answers}")  # As from the page.
    outcomes = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if language.startswith("py"):
            exec(block, {})
        for line in re.findall(r"^\$ lexatom (.*)", block, re.MULTILINE):
            outcomes[line.split()[0]] = outcome = cli(line)
            assert outcome.status == 0, outcome.messages

    for name in ("dataset/labels.csv", "labels.csv"):
        table = pd.read_csv(name)
        assert (table["label"] == [digits[1][int(Path(i).stem)] for i in table["id"]]).mean() > 0.9
    assert set(pd.read_csv("todo.csv")["reason"]) == {"uncertain"}
    assert outcomes["predict"].table()["label"] == ["9"]
    assert all(Path(name).stat().st_size for name in ("report.html", "todo.png"))
