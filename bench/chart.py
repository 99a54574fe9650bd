"""Draws the figures that `compare.py --json FILE` wrote, as an SVG picture.

Usage: chart.py FILE --machine TEXT [--output docs/manual/speed.svg] [PART_OF_A_NAME ...]
"""

import argparse
import json
import math
from collections.abc import Iterator
from html import escape
from pathlib import Path

from compare import family

LABELS = {"tegula": "Tegula", "triton": "Triton", "library": "cuBLAS, cuDNN or PyTorch"}
COLUMNS, COLUMN_WIDTH, NAME_WIDTH, LONGEST_BAR = 3, 296, 128, 120
MARGIN, HEADING_HEIGHT, BAR_PITCH, ROW_GAP = 14, 58, 11, 11

# A page's theme need not be the browser's, so the picture brings its own background.
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.small { font-size: 10px; fill: #59636e }
.paper { fill: #ffffff } .tegula { fill: #d4500f } .triton { fill: #3d7cc9 } .library { fill: #a5adb7 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .small { fill: #9ba4ae }
  .paper { fill: #0d1117 } .tegula { fill: #ff8a4c } .triton { fill: #4f94e8 } .library { fill: #636c77 }
}
"""


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}"' + f' class="{style}"' * bool(style) + f">{escape(words)}</text>"


def bar(x: float, y: float, width: float, contender: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:g}" height="{BAR_PITCH - 2}" class="{contender}"/>'


def unit_of(row: dict) -> tuple[str, float]:
    """The unit of a workload's speed, and its work in that unit."""
    if "failed" in row:
        return "", 0
    if not row["flops"]:
        return "GB/s", row["traffic"] / 1e9
    return ("TFLOP/s", row["flops"] / 1e12) if row["flops"] / row["seconds"] > 1e13 else ("GFLOP/s", row["flops"] / 1e9)


def draw_workload(x: float, y: float, name: str, results: dict) -> Iterator[str]:
    ours = results["tegula"]["workloads"][name]
    unit, work = unit_of(ours)
    rows = {compiler: results[compiler]["workloads"].get(name, {}) for compiler in LABELS if compiler in results}
    rows["library"] = {"seconds": ours["library_seconds"]} if work else {}
    speeds = {contender: work / row["seconds"] for contender, row in rows.items() if work and "seconds" in row}

    yield f'<g aria-label="{escape(name)}">'
    yield text(x, y + 11, name)
    yield text(x, y + 24, unit, "small")
    for index, (contender, row) in enumerate(rows.items()):
        left, top = x + NAME_WIDTH, y + index * BAR_PITCH
        if speed := speeds.get(contender):
            width = round(LONGEST_BAR * speed / max(speeds.values()), 1)
            yield bar(left, top, width, contender)
            yield text(left + width + 4, top + 8, f"{speed:,.0f}" if speed >= 10 else f"{speed:.1f}", "small")
        else:
            yield text(left, top + 8, "failed" if "failed" in row else "not run", "small")
    yield "</g>"


def draw(results: dict, names: list[str], machine: str) -> str:
    contenders = [contender for contender in LABELS if contender in results or contender == "library"]
    row_height = len(contenders) * BAR_PITCH + ROW_GAP
    rows = math.ceil(len(names) / COLUMNS)
    width, height = COLUMNS * COLUMN_WIDTH + MARGIN, HEADING_HEIGHT + rows * row_height
    title = f"Speed on {machine}. Longer is faster; each workload has its own scale."

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLE}</style>",
        f'<rect width="{width}" height="{height}" rx="6" class="paper"/>',
        text(MARGIN, 20, title),
    ]
    for index, contender in enumerate(contenders):
        x = MARGIN + 84 * index
        parts += [bar(x, 31, 16, contender), text(x + 21, 40, LABELS[contender])]
    for index, name in enumerate(names):
        column, row = divmod(index, rows)
        parts += draw_workload(MARGIN + column * COLUMN_WIDTH, HEADING_HEIGHT + row * row_height, name, results)
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("only", nargs="*")
    parser.add_argument("--machine", required=True, help='completes "Speed on ...", as "an H100" does')
    parser.add_argument("--output", type=Path, default=Path(__file__).resolve().parents[1] / "docs/manual/speed.svg")
    args = parser.parse_intermixed_args()

    results = json.loads(args.file.read_text())
    measured = results.get("tegula", {}).get("workloads", {})
    names = [name for name in measured if not args.only or any(part in name for part in args.only)]
    if not names:
        parser.error(f"{args.file} has no such figures for Tegula")
    order = {"matmul": 0, "ragged": 0, "attention": 1, "model": 2, "memory-bound": 3}
    args.output.write_text(draw(results, sorted(names, key=lambda name: order[family(name)]), args.machine))


if __name__ == "__main__":
    main()
