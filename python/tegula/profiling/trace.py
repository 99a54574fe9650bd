"""Launches as a timeline in Chrome's trace format, which Perfetto opens."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from tegula._devices.places import ON_HOST
from tegula.profiling.log import Entry

_SHOWN = ("grid", "bytes", "operations", "obstacle")


def write(launches: Iterable[Entry], origin: float, path: Path) -> None:
    """`origin` is when the program started, by the monotonic clock."""
    path.write_text(json.dumps({"traceEvents": list(_events(launches, origin))}))


def _events(launches: Iterable[Entry], origin: float) -> Iterator[Entry]:
    tracks: dict[tuple[int, str], Entry] = {}
    for launch in launches:
        if launch.get("is_captured"):
            continue
        is_on_host, code = launch["place"] == ON_HOST, launch["kernel"]
        title = f"thread {launch['thread']}" if is_on_host else f"GPU {launch['place']}, stream {launch['stream']:#x}"
        if (key := (launch["process"], title)) not in tracks:
            tracks[key] = {"pid": launch["process"], "tid": len(tracks) + 1}
            yield {"ph": "M", "name": "thread_name", "args": {"name": title}, **tracks[key]}
        times = {"ts": round(1e6 * (launch["start"] - origin), 3), "dur": round(1e6 * launch["seconds"], 3)}
        details = {"variant": code["heading"]} | {name: launch[name] for name in _SHOWN if name in launch}
        yield {"ph": "X", "cat": "kernel", "name": code["name"], **times, **tracks[key], "args": details}
