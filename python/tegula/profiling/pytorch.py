"""Names a launch on the CPU to `torch.profiler`. The native launcher comes here only while that is on."""

import sys
from collections.abc import Callable


def run_by_name(name: str, launch: Callable[[], None]) -> None:
    if _is_named_by_inductor():
        return launch()
    with sys.modules["torch"]._C._profiler._RecordFunctionFast(name):
        return launch()


def _is_named_by_inductor() -> bool:
    """It calls a launcher that it has generated, inside an event of its own. A second one would count twice."""
    launcher = sys._getframe(1).f_back
    caller = launcher and launcher.f_back
    return caller is not None and caller.f_globals.get("__name__") == "torch._inductor.runtime.triton_heuristics"
