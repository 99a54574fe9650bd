"""What the workers have taken and finished. It lives in files, so it outlasts a worker that dies."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

NO_KERNEL = "launched no kernel"
NOT_DRAWN = "not drawn"
TOO_LARGE = "too large"


@dataclass
class Result:
    case: str
    outcome: str = "passed"  # Or failed, waived, skipped, unfinished, or the reason why it is counted apart.
    reason: str = ""
    detail: str = ""
    seconds: float = 0
    waivers: list[str] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)


class Ledger:
    def __init__(self, folder: Path, quota: int) -> None:
        """With a quota, the run is over once so many cases have launched a kernel and then passed or failed."""
        self._folder = folder
        self._quota = quota

    def _write(self, name: str, value: object) -> None:
        draft = self._folder / f"draft-{os.getpid()}"
        draft.write_text(json.dumps(value))
        draft.replace(self._folder / name)

    def announce(self, cases: list[str]) -> None:
        self._write("sample", cases)

    def sample(self) -> list[str]:
        path = self._folder / "sample"
        return list(json.loads(path.read_text())) if path.exists() else []

    def claim(self, index: int) -> bool:
        """Whether this worker is the first to ask for that case of the sample."""
        try:
            (self._folder / f"claim-{index}").touch(exist_ok=False)
        except FileExistsError:
            return False
        self._write(f"worker-{os.getpid()}", index)
        return True

    def has_unclaimed(self) -> bool:
        return not (self.has_enough() or (self._folder / f"claim-{len(self.sample()) - 1}").exists())

    def has_enough(self) -> bool:
        return bool(self._quota) and len(list(self._folder.glob("counted-*"))) >= self._quota

    def missed_quota(self, index: int) -> bool:
        """Whether that case has ended without counting towards it."""
        return bool(self._quota) and self.is_recorded(index) and not (self._folder / f"counted-{index}").exists()

    def note_launches(self, index: int, kernels: list[str]) -> None:
        self._write(f"kernels-{index}", kernels)

    def latest_claim(self, worker: int) -> tuple[int, float] | None:
        """The case that a worker took last, and when."""
        path = self._folder / f"worker-{worker}"
        return (int(path.read_text()), path.stat().st_mtime) if path.exists() else None

    def record(self, key: int | str, result: Result) -> None:
        if (path := self._folder / f"kernels-{key}").exists():
            result.kernels = json.loads(path.read_text())
        if self._quota and result.outcome in ("passed", "waived", "failed"):
            if result.kernels:
                self._write(f"counted-{key}", True)
            elif result.outcome != "failed":
                result.outcome = NO_KERNEL
        self._write(f"result-{key}", asdict(result))

    def is_recorded(self, index: int) -> bool:
        return (self._folder / f"result-{index}").exists()

    def results(self) -> list[Result]:
        found = [Result(**json.loads(path.read_text())) for path in self._folder.glob("result-*")]
        left = set() if self.has_enough() else set(self.sample()) - {result.case for result in found}
        found += [Result(case, "unfinished") for case in left]
        return sorted((result for result in found if result.outcome != NOT_DRAWN), key=lambda result: result.case)
