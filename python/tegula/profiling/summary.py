"""Adds up a program's launches by kernel, and within a kernel by code and grid."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from tegula._devices.places import ON_HOST
from tegula.profiling import limits
from tegula.profiling.log import Entry

_COUNTS = ("bytes", "loaded_bytes", "stored_bytes")


@dataclass
class Sums:
    launches: int = 0
    captured: int = 0
    seconds: float = 0
    # The rest is of the launches whose work was counted.
    counted: int = 0
    counted_seconds: float = 0
    counts: Counter[str] = field(default_factory=Counter)
    is_bound: bool = False
    least_seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # By what sets them.
    obstacles: set[str] = field(default_factory=set)

    def add(self, launch: Entry) -> None:
        if launch.get("is_captured"):
            self.captured += 1
            return
        self.launches += 1
        self.seconds += launch["seconds"]
        if "obstacle" in launch:
            self.obstacles.add(launch["obstacle"])
            return
        self.counted += 1
        self.counted_seconds += launch["seconds"]
        self.counts.update({name: launch[name] for name in _COUNTS}, operations=sum(launch["operations"].values()))
        self.is_bound |= launch["is_bound"]
        if has_limits(launch):
            memory, arithmetic = limits.least_seconds(launch["device"], launch["bytes"], launch["operations"])
            self.least_seconds["memory" if memory >= arithmetic else "arithmetic"] += max(memory, arithmetic)

    def figures(self) -> Entry:
        figures: Entry = {"launches": self.launches, "captured_launches": self.captured, "seconds": self.seconds}
        figures |= {"counted_launches": self.counted, "not_counted_because": sorted(self.obstacles)}
        if self.counted:
            figures |= {"counted_seconds": self.counted_seconds, **self.counts, "bytes_are_bound": self.is_bound}
        if self.least_seconds and self.counted_seconds > 0:
            figures["of_limit"] = sum(self.least_seconds.values()) / self.counted_seconds
            figures["limited_by"] = max(self.least_seconds, key=self.least_seconds.__getitem__)
        return figures


@dataclass
class Kernel:
    name: str
    file: str
    sums: Sums = field(default_factory=Sums)
    by_launch: dict[tuple[str, tuple[int, ...]], Sums] = field(default_factory=lambda: defaultdict(Sums))
    codes: dict[str, Entry] = field(default_factory=dict)  # By their headings.

    def costliest_code(self) -> Entry:
        def seconds(heading: str) -> float:
            return sum(sums.seconds for (own, _), sums in self.by_launch.items() if own == heading)

        return self.codes[max(self.codes, key=seconds)]

    def figures(self) -> Entry:
        parts = sorted(self.by_launch.items(), key=lambda part: -part[1].seconds)
        variants = [{"variant": heading, "grid": grid, **sums.figures()} for (heading, grid), sums in parts]
        return {"kernel": self.name, "file": self.file, **self.sums.figures(), "variants": variants}


@dataclass
class Summary:
    kernels: list[Kernel]  # The costliest first.
    devices: list[Entry]


def has_limits(launch: Entry) -> bool:
    """The simulator and the interpreter have none."""
    return bool(launch["place"] != ON_HOST or launch["kernel"]["target"].startswith("cpu"))


def summarize(launches: Iterable[Entry]) -> Summary:
    kernels: dict[tuple[str, str, str], Kernel] = {}
    devices = {}
    for launch in launches:
        code = launch["kernel"]
        # Inductor numbers its kernels afresh in each graph, so a name is not enough.
        key = code["name"], code["file"], code["target"]
        kernel = kernels.get(key) or kernels.setdefault(key, Kernel(code["name"], code["file"]))
        kernel.codes[code["heading"]] = code
        kernel.sums.add(launch)
        if launch["device"]:
            kernel.by_launch[code["heading"], tuple(launch["grid"])].add(launch)
            if has_limits(launch):
                devices[launch["device"]["product"]] = launch["device"]
    return Summary(sorted(kernels.values(), key=lambda kernel: -kernel.sums.seconds), list(devices.values()))
