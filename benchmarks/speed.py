"""Each public feature through each interface, beside the fastest peer that has it.

pip install -r benchmarks/requirements.txt
python benchmarks/speed.py [SECTION ...] [--only TEXT] [--data FOLDER]
"""

import argparse
import os
from pathlib import Path

import application_races
import model_races
import solver_races
from racing import Races, Run, run_race

SECTIONS = (
    "typical",
    "options",
    "real",
    "applications",
    "regimes",
    "estimators",
    "cluster",
)
HEADER = """\
| Job | lexatom | Fastest peer | Ratio | Loss: ours, theirs | Added MiB: ours, theirs |
|---|--:|---|--:|--:|--:|"""


def table_row(name: str, ours: Run, peer: Run) -> str:
    return (
        f"| {name} | {ours.seconds:.3g} s | {peer.name}, {peer.seconds:.3g} s "
        f"| {peer.seconds / ours.seconds:.1f}x | {ours.loss:.5g}, {peer.loss:.5g} "
        f"| {ours.peak_mib:.0f}, {peer.peak_mib:.0f} |"
    )


def print_table(races: Races) -> dict[str, float]:
    ratios = {}
    print(HEADER)
    for name, prepare in races.items():
        ours, peer = run_race(prepare())
        ratios[name] = peer.seconds / ours.seconds
        print(table_row(name, ours, peer), flush=True)
    print("\nThe smallest ratios:")
    for name in sorted(ratios, key=ratios.__getitem__)[:5]:
        print(f"{ratios[name]:6.2f}x  {name}")
    return ratios


def draw_chart(ratios: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 0.8 + 0.28 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    ax.bar_label(ax.barh(list(ratios), list(ratios.values())), fmt="%.1fx", padding=3)
    ax.axvline(1, color="0.3", linewidth=1)
    ax.set(xlabel="times as fast as the peer, at equal quality")
    ax.spines[["top", "right"]].set_visible(False)
    ax.invert_yaxis()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--only", default="", help="the jobs whose name contains this text")
    parser.add_argument("--data", type=Path, default=os.environ.get("LEXATOM_DATA"))
    parser.add_argument("--chart", type=Path, help="draw the ratios in this picture")
    arguments = parser.parse_args()
    sections = {
        "typical": solver_races.typical(),
        "options": solver_races.further_options(),
        "real": solver_races.on_real_data(arguments.data) if arguments.data else {},
        "applications": application_races.applications(),
        "regimes": solver_races.regimes(),
        "estimators": model_races.estimators(),
        "cluster": model_races.cluster(),
    }
    races = (race for name in arguments.sections or SECTIONS for race in sections[name].items())
    ratios = print_table({name: prepare for name, prepare in races if arguments.only in name})
    if arguments.chart:
        draw_chart(ratios, arguments.chart)


if __name__ == "__main__":
    main()
