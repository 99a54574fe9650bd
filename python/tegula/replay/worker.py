"""A process that replays launches. It reads one request a line, and answers with lines that add to the launch's row.

Before each step it says whose step that is, so that a crash or a hang is laid at the right door.
"""

import json
import os
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import torch

from tegula import _native
from tegula._devices.places import ON_HOST, current_place, current_stream
from tegula.profiling import limits
from tegula.replay.compilers import Compiler, Run
from tegula.replay.difference import Results, difference
from tegula.replay.memory import Memory
from tegula.replay.recording import Launch, Recording

_ROUNDS, _MILLISECONDS_A_ROUND, _MOST_REPEATS = 3, 5, 10
_TRIAL_REPEATS = 5


class Replay:
    def __init__(self, launch: Launch, say: Callable[..., None]) -> None:
        self._launch, self._say = launch, say
        self._runs: dict[Compiler, Callable[[], object]] = {}
        self._results: dict[Compiler, Results] = {}
        self._memory = Memory(launch)
        self._written: list[int] = []
        place = ON_HOST if launch.is_on_host else current_place()
        self._stopwatch = _native.Stopwatch(place, current_stream(place))

    def measure(self, compilers: Sequence[Compiler], action: str) -> None:
        for compiler in compilers:
            with self._step(compiler):
                self._runs[compiler] = compiler.compile(self._launch, self._memory)
                self._results[compiler] = self._run(compiler)
        if len(self._results) == 2:
            self._judge(*compilers)
        timed = [compiler for compiler in self._results if not compiler.interprets]
        self._written = list({number for results in self._results.values() for number in results})
        if action == "retune" and self._launch.rivals:
            for compiler in timed:
                self._retune(compiler)
        self._time(timed)
        if action == "plans" and timed and timed[-1].name == "tegula" and not self._launch.is_on_host:
            with self._step(timed[-1]):
                self._try_plans(timed[-1])
                self._find_floor(timed[-1])

    @contextmanager
    def _step(self, compiler: Compiler) -> Iterator[None]:
        self._say(step=compiler.name)
        try:
            yield
        except Exception as error:
            self._say(**{f"{compiler.name}_error": describe(error)})
            self._memory.restore(self._memory.changed())  # On a GPU that has faulted, this ends the process.
        self._say(step="replay")

    def _run(self, compiler: Compiler) -> Results:
        self._runs[compiler]()
        if not self._launch.is_on_host:
            torch.cuda.synchronize()
        results = {number: self._memory.blocks[number].clone() for number in self._memory.changed()}
        self._memory.restore(list(results))
        return results

    def _judge(self, theirs: Compiler, ours: Compiler) -> None:
        found = difference(self._launch, self._memory, self._results[ours], self._results[theirs])
        verdict = "differs" if found.wrong else "close" if found.error else "same" if found.written else "no output"
        if found.wrong and not theirs.interprets:  # Atomics may hand out places in any order.
            with self._step(theirs):
                if difference(self._launch, self._memory, self._run(theirs), self._results[theirs]).wrong:
                    verdict = "varies"
        error = found.error if found.error < float("inf") else None
        self._say(verdict=verdict, error=error, wrong=found.wrong, written=found.written, array=found.array)

    def _milliseconds(self, run: Callable[[], object], repeats: int) -> list[float]:
        """Each run starts from the same values."""
        return self._stopwatch.milliseconds(run, repeats, lambda: self._memory.restore(self._written))

    def _retune(self, compiler: Compiler) -> None:
        trials = []
        for launch in (self._launch, *self._launch.rivals):
            with self._step(compiler):
                with suppress(Exception):  # As a tuner skips a configuration that is too large.
                    run = compiler.compile(launch, self._memory)
                    self._milliseconds(run, 1)
                    _native.await_background()
                    trials.append((statistics.median(self._milliseconds(run, _TRIAL_REPEATS)), launch, run))
                self._memory.restore(self._memory.changed())
        if trials:
            _, best, self._runs[compiler] = min(trials, key=lambda trial: trial[0])
            choice = {"grid": best.grid, "options": best.options, "constants": best.constants, "among": len(trials)}
            self._say(**{f"{compiler.name}_choice": choice})

    def _try_plans(self, ours: Compiler) -> None:
        """Each must give the bits of the chosen one, unless that does not give them twice."""
        chosen, expected = self._runs[ours], self._results[ours]
        assert isinstance(chosen, Run)
        plans: list[dict[str, object]] = []
        for plan, run in chosen.under_each_plan():
            self._say(plans=plans, trying=plan)
            self._memory.restore(self._written)
            run()
            is_same = all(torch.equal(self._memory.blocks[number], bits) for number, bits in expected.items())
            microseconds = 1e3 * statistics.median(self._milliseconds(run, _TRIAL_REPEATS))
            usage = {"registers": run.kernel.n_regs, "spills": run.kernel.n_spills}
            plans.append({"plan": plan, "us": microseconds, "same": is_same, **usage})
        self._say(plans=plans, trying=None)

    def _find_floor(self, ours: Compiler) -> None:
        """The least time that the launch's work could take, as `tegula profile` gives it."""
        meter = _native.Meter()
        self._memory.restore(self._written)
        meter.expect(0)
        self._runs[ours]()
        if meter.unread and "bytes" in (work := meter.read()):
            seconds = limits.least_seconds(limits.describe_device(work["place"]), work["bytes"], work["operations"])
            self._say(floor_us=1e6 * max(seconds))

    def _time(self, compilers: list[Compiler]) -> None:
        """In turns. The first round only warms up."""
        times: dict[Compiler, list[float]] = {compiler: [] for compiler in compilers}
        _native.await_background()
        for round_number in range(1 + _ROUNDS):
            for compiler in compilers[:: 1 if round_number % 2 else -1]:
                with self._step(compiler):
                    fit = int(_MILLISECONDS_A_ROUND / max(min(times[compiler], default=1e9), 1e-3))
                    repeats = min(max(fit, 1), _MOST_REPEATS)
                    times[compiler] += self._milliseconds(self._runs[compiler], repeats)
        for compiler, taken in times.items():
            if taken[1:]:
                self._say(**{f"{compiler.name}_us": 1e3 * statistics.median(taken[1:])})


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip()


def serve(folder: str, where: str, *names: str) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Kernels may print.

    def say(**facts: object) -> None:
        print(json.dumps(facts), file=answers)

    torch.set_num_threads(1)  # Its idle threads would spin on the cores that a kernel is timed on.
    recording = Recording(folder)
    compilers = [Compiler(name, is_on_host=where == "host") for name in names]
    say(done=True)
    for line in sys.stdin:
        action, key, *rival = line.split()
        launch = recording.read(key)
        if action.startswith("compile"):
            chosen = launch.rivals[int(rival[0])] if rival else launch
            for compiler in compilers:
                with suppress(Exception):  # It comes again in the replay.
                    run = compiler.compile(chosen, Memory(launch, is_hollow=True))
                    if action == "compile-plans" and compiler.name == "tegula" and isinstance(run, Run):
                        for plan, _ in run.under_each_plan():
                            say(compiled=plan)  # Each has its own time limit.
        else:
            try:
                Replay(launch, say).measure(compilers, action)
            except Exception as error:  # The device may be of no further use.
                return say(failure=describe(error))
        say(done=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
