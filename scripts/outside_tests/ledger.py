"""What the workers have taken and finished. It lives in files, so it outlasts a worker that dies."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Result:
    case: str
    outcome: str = "passed"  # Or failed, waived, skipped, unfinished.
    reason: str = ""
    detail: str = ""
    seconds: float = 0
    waivers: list[str] = field(default_factory=list)


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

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
        return not (self._folder / f"claim-{len(self.sample()) - 1}").exists()

    def latest_claim(self, worker: int) -> tuple[int, float] | None:
        """The case that a worker took last, and when."""
        path = self._folder / f"worker-{worker}"
        return (int(path.read_text()), path.stat().st_mtime) if path.exists() else None

    def record(self, key: int | str, result: Result) -> None:
        self._write(f"result-{key}", asdict(result))

    def is_recorded(self, index: int) -> bool:
        return (self._folder / f"result-{index}").exists()

    def results(self) -> list[Result]:
        found = [Result(**json.loads(path.read_text())) for path in self._folder.glob("result-*")]
        found += [Result(case, "unfinished") for case in set(self.sample()) - {result.case for result in found}]
        return sorted(found, key=lambda result: result.case)
