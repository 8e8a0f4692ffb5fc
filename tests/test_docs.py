"""The code of the README, the manual and the examples runs as printed."""

import re
import runpy
import shlex
from itertools import chain
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import typer

from lexatom.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


def blocks(page, languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [block for language, block in found if language in languages]


def command_lines(page):
    text = "\n".join(blocks(page, ["", "console", "sh", "bash"]))
    return re.findall(r"^(?:\$ )?lexatom (\w.*?)\\?$", text, re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, ["python"])], ids=lambda p: p.stem)
def test_python_blocks_run_in_order(page):
    namespace = {}
    for block in blocks(page, ["python"]):
        exec(compile(block, page.name, "exec"), namespace)


def test_commands_and_their_options_exist():
    commands = typer.main.get_command(app).commands
    for line in chain.from_iterable(map(command_lines, PAGES)):
        name, *words = shlex.split(line, comments=True)
        known = {
            flag for option in commands[name].params for flag in option.opts + option.secondary_opts
        }
        assert {word for word in words if re.match("--?[a-z]", word)} <= {*known, "--help"}, line


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_examples_draw_their_pictures(script):
    runpy.run_path(str(script))
    assert plt.imread(f"{script.stem}.png").std() > 0.05


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")], ids=lambda p: p.name
)
def test_no_page_holds_a_merge_conflict(page):
    assert not re.search(r"^(<{7}|>{7}) ", page.read_text("utf-8"), re.MULTILINE)
