import html
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import lexatom
from lexatom import catalogue

AWKWARD = ['<img src=x onerror="alert(1)">', "</title></svg><script>", "$\\bad{$ 葡萄 {{ 7 }}"]


@pytest.fixture
def report(tmp_path):
    def write(*arguments, **options):
        lexatom.write_report(tmp_path / "report.html", *arguments, **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def section(page, name):
    return re.search(rf'<section id="{name}">.*?</section>', page, re.DOTALL)[0]


def test_a_flipped_label_leads_the_suspects_and_is_explained_by_others(flipped, report):
    model, X, found = flipped
    page = report(model, X, found.label)
    assert f"{found.accuracy.value:.1%}" in page
    first = section(page, "suspect").split("<article")[1]
    own, *sources = re.findall(r'title="row (\d+): (\d)"', first)
    assert own == ("0", "1")
    assert sources
    assert all(row != "0" and label == "0" for row, label in sources)


def test_copies_whose_labels_disagree_come_first(few, report):
    rows = np.r_[np.arange(60), 3, 3, 3, 7]
    X, y = few[0].reshape(60, -1)[rows], np.r_[few[1][rows[:-1]], (few[1][7] + 1) % 3]
    page = report(lexatom.CRC().fit(X, y), X, y)
    first, second = section(page, "copies").split("<figure>")[1:]
    assert "Given as" in first
    assert "2: row 7, row 63" in first
    assert "4: row 3, row 60, row 61, row 62" in second


def test_on_new_data_training_samples_are_numbered_and_not_pictured(few, report):
    X, y = few[0].reshape(60, -1), few[1]
    page = report(lexatom.SRC().fit(X[:30], y[:30]), X[30:], y[30:])
    sources = section(page, "unsure").split("<article")[1].split("Rebuilt from")[1]
    assert "training sample" in sources
    assert "<img" not in sources


# One of each family, and each whose atoms or codes are not of the usual kind.
@pytest.mark.parametrize(
    "name", ["EulerSRC", "HLSC", "FDDL", "ADDL", "SparseEmbedding", "DRSRC", "AutoClassifier"]
)
def test_any_classifier_gets_a_report(few, report, name):
    X, y = few[0].reshape(60, -1), few[1]
    page = report(catalogue.resolve(name)().fit(X[:30], y[:30]), X, np.r_[y[:30], [-1] * 30])
    assert section(page, "map").count("<circle") == 60
    assert "atom " in section(page, "atoms")


def test_a_foreign_classifier_needs_dynamic_labels(few, report):
    X, y = few[0].reshape(60, -1) / 16, few[1]
    with pytest.raises(TypeError, match="inside DynamicLabels"):
        report(LogisticRegression().fit(X, y), X, y)
    assert "DynamicLabels" in report(lexatom.DynamicLabels(LogisticRegression()).fit(X, y), X, y)


def test_repairs_are_pictured_also_from_a_pipeline(few, report):
    X, y = few[0].copy(), few[1]
    X[:4, 2:5, 3] = np.nan
    model = make_pipeline(lexatom.CorruptionRepair((8, 8)), lexatom.CRC()).fit(X, y)
    repairs = section(report(model, X, y), "repairs")
    assert re.findall(r'alt="row (\d+)"', repairs) == list("0123") * 3


def test_a_data_frame_lends_its_index_and_columns(few, report):
    frame = pd.DataFrame(few[0].reshape(60, -1)).add_prefix("pixel ").add_prefix("scan ", axis=0)
    page = report(lexatom.CRC().fit(frame, few[1]), frame)
    assert re.search(r"<h3>scan \d+</h3>", page)
    assert re.search(r"pixel \d+ <b>", page)
    assert 'id="suspect"' not in page


def test_categories_and_sparse_rows_get_a_report(few, report):
    X, y = few[0].reshape(60, -1), few[1]
    frame = pd.DataFrame(X[:, 20:24]).add_prefix("x").assign(shape=np.array(["o", "l", "z"])[y])
    assert "shape" in section(report(lexatom.CRC().fit(frame, y), frame, y), "classes")
    assert 'id="map"' in report(lexatom.CRC().fit(csr_array(X), y), csr_array(X), y)


@pytest.mark.parametrize("rows", [[[0.0], [1.0]], [[1.0, 1.0]] * 14], ids=["two", "all alike"])
def test_degenerate_data_gets_a_report_without_nan(report, rows):
    y = np.arange(len(rows)) % 2
    page = report(lexatom.CRC().fit(rows, y), rows, y)
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", page))
    assert section(page, "map").count("<circle") == len(rows)


def test_a_failure_leaves_the_old_report(flipped, report, tmp_path):
    (tmp_path / "report.html").write_text("old")
    with pytest.raises(ValueError, match="2 ids"):
        report(*flipped[:2], ids=["a", "b"])
    assert (tmp_path / "report.html").read_text() == "old"


PROBE = """<iframe src="report.html" width="1200" height="800"></iframe><pre></pre><script>
const frame = document.querySelector("iframe");
onload = () => {
  const page = frame.contentDocument, all = (query) => [...page.querySelectorAll(query)];
  const overflowAt = (width) => (frame.width = width, page.documentElement.scrollWidth - width);
  document.querySelector("pre").textContent = JSON.stringify({
    images: all("img").length,
    broken: all("img").filter((image) => !image.naturalWidth).length,
    outside: all("script, link, [onerror], [src]:not([src^='data:'])").length,
    deadLinks: all("a").filter((link) => !page.querySelector(link.getAttribute("href"))).length,
    sections: all("section h2").map((heading) => heading.textContent),
    classes: all(".classes td:first-child").map((cell) => cell.textContent),
    overflow: Math.max(overflowAt(1200), overflowAt(400)),
  });
};
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_everything_is_drawn_and_names_stay_text(few, report, tmp_path):
    X, y = few[0], np.where(np.arange(60) < 30, np.array(AWKWARD)[few[1]], "")
    model = lexatom.DLDL(20, image_shape=(8, 8), random_state=0).fit(X, y)
    report(model, X, y, ids=AWKWARD * 20, title=AWKWARD[1])
    (probe := tmp_path / "probe.html").write_text(PROBE)
    flags = "--headless --no-sandbox --disable-gpu --allow-file-access-from-files --dump-dom"
    offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    profile = f"--user-data-dir={tmp_path / 'profile'}"
    command = ["chromium", *flags.split(), *offline, profile, probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    seen = json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", dom)[1]))
    assert seen["images"] > 60
    assert (seen["broken"], seen["outside"], seen["deadLinks"]) == (0, 0, 0)
    assert seen["overflow"] <= 0
    assert seen["classes"] == sorted(AWKWARD)
    parts = "Classes,Confusion,Map,Least sure,Novel,Suspect labels,Atoms,Convergence"
    assert set(parts.split(",")) <= set(seen["sections"])


def test_sources_are_shown_rightly_when_some_rows_had_no_weight(tmp_path, digits):
    X, y = (part[:120] for part in digits)
    model = lexatom.JPDLLR(random_state=0).fit(X, y, np.arange(120) >= 50)
    lexatom.write_report(tmp_path / "page.html", model, X, y)
    page = (tmp_path / "page.html").read_text()
    sources = re.findall(r'<figure>\s*<img [^>]*alt="row (\d+)"[^>]*>\s*<figcaption', page)
    assert min(map(int, sources)) >= 50
