"""Recorded launches under Tegula and Triton: how the speed-ups are distributed, and what the cost model's choices lose.

Usage: corpus.py [--triton FOLDER] [--chart FILE --machine TEXT] NAME=PATH ...
Each path is a folder from `tegula record`, which is replayed under every plan, or what `tegula replay --json` wrote.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from pathlib import Path
from statistics import geometric_mean

from chart import MARGIN, STYLE, text

from tegula.replay.report import NEGLIGIBLE_US, regret_of

WIDTH, PANEL_HEIGHT, AXIS_WIDTH, TITLE_HEIGHT = 900, 170, 36, 30
TICKS = (0.5, 1, 2, 4)


def rows_of(path: Path, triton: str | None) -> list[dict]:
    if not path.is_dir():
        return json.loads(path.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "rows.json")
        options = ["--plans", "--json", output, *(["--triton", triton] if triton else [])]
        subprocess.run([sys.executable, "-m", "tegula", "replay", *options, path], check=False)
        return json.loads(output.read_text())


def speeds_of(rows: list[dict]) -> list[tuple[float, str]]:
    """For each kernel, over its launches, and ascending."""
    by_kernel = defaultdict(list)
    for row in rows:
        if (theirs := row.get("triton_us")) and (ours := row.get("tegula_us")):
            by_kernel[row["kernel"]].append(1 if 0 < ours - theirs < NEGLIGIBLE_US else theirs / ours)
    return sorted((geometric_mean(speeds), kernel) for kernel, speeds in by_kernel.items())


def summary(name: str, rows: list[dict]) -> str:
    speeds = speeds_of(rows)
    parts = [
        f"{name}: {len(speeds)} kernels at {geometric_mean(speed for speed, _ in speeds):.2f} of Triton's speed",
        f"{sum(speed < 0.95 for speed, _ in speeds)} under 0.95",
        f"the worst is {speeds[0][1][:40]}, {speeds[0][0]:.2f}",
    ]
    if regrets := [regret_of(row) for row in rows if row.get("plans")]:
        parts.append(f"regret {geometric_mean(regrets) - 1:.1%}")
    return "; ".join(parts)


def speeds_with_room(rows: list[dict]) -> list[float]:
    """Of the kernels on which Triton takes over twice the floor."""
    roomy = [row for row in rows if row.get("triton_us", 0) > 2 * row.get("floor_us", math.inf)]
    return [speed for speed, _ in speeds_of(roomy)]


def draw_panel(top: float, name: str, rows: list[dict]) -> Iterator[str]:
    def height_of(speed: float) -> float:
        share = math.log(min(max(speed, TICKS[0]), TICKS[-1]) / TICKS[0], TICKS[-1] / TICKS[0])
        return round(top + PANEL_HEIGHT - MARGIN - share * (PANEL_HEIGHT - 3 * MARGIN), 1)

    yield text(MARGIN, top + MARGIN, summary(name, rows))
    left, span = MARGIN + AXIS_WIDTH, WIDTH - 2 * MARGIN - AXIS_WIDTH
    for tick in TICKS:
        yield f'<rect x="{left}" y="{height_of(tick)}" width="{span}" height="0.5" class="library"/>'
        yield text(MARGIN, height_of(tick) + 3, f"{tick:g}x", "small")
    speeds = speeds_of(rows)
    pitch = span / len(speeds)
    for index, (speed, kernel) in enumerate(speeds):
        upper, lower = sorted((height_of(speed), height_of(1)))
        place = f'x="{left + index * pitch:.1f}" y="{upper}" width="{0.8 * pitch:.1f}" height="{lower - upper:.1f}"'
        winner = "tegula" if speed >= 1 else "triton"
        yield f'<rect {place} class="{winner}"><title>{escape(kernel)}: {speed:.2f}</title></rect>'


def draw(corpora: dict[str, list[dict]], machine: str) -> str:
    height = TITLE_HEIGHT + PANEL_HEIGHT * len(corpora)
    title = f"Tegula's speed over Triton's on {machine}, one bar for each kernel."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLE}</style>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" class="paper"/>',
        text(MARGIN, 20, title),
    ]
    for index, (name, rows) in enumerate(corpora.items()):
        parts += draw_panel(TITLE_HEIGHT + index * PANEL_HEIGHT, name, rows)
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", metavar="NAME=PATH")
    parser.add_argument("--triton", help="import Triton from this folder")
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--machine", default="this machine")
    args = parser.parse_args()

    paths = [corpus.partition("=") for corpus in args.corpora]
    corpora = {name: rows_of(Path(path or name), args.triton) for name, _, path in paths}
    for name, rows in corpora.items():
        if not speeds_of(rows):
            parser.error(f"no launch of '{name}' was timed under both compilers")
        print(summary(name, rows))
        if roomy := speeds_with_room(rows):
            print(f"  {len(roomy)} on which Triton takes over twice the floor: {geometric_mean(roomy):.2f}")
    if args.chart:
        args.chart.write_text(draw(corpora, args.machine))


if __name__ == "__main__":
    main()
