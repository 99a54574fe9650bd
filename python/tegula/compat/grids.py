"""Lets the plans of Inductor's kernels suit their grids, although it compiles them before any launch."""

import functools
import re
from types import ModuleType
from typing import Any

# Where a size is static, a generated kernel begins by overwriting the argument with it.
_STATIC_SIZE = re.compile(r"^    (\w+numel) = (\d+)$", re.MULTILINE)


def tell_of_grids(heuristics: ModuleType) -> None:
    """Takes `torch._inductor.runtime.triton_heuristics`."""
    tuner_class = heuristics.CachingAutotuner
    create = tuner_class._create_compile_options

    @functools.wraps(create)
    def create_with_grid(tuner: Any, config: Any, *rest: Any) -> dict[str, Any]:
        options: dict[str, Any] = create(tuner, config, *rest)
        if tuner.custom_kernel:
            return options | {"replans": True}
        sizes = {name: int(size) for name, size in _STATIC_SIZE.findall(tuner.fn.src)}
        try:
            grid = heuristics.GridExpr.from_meta(tuner.inductor_meta, config).eval_slow(sizes)
        except NameError:  # It depends on an argument.
            return options
        return options | {"only_grid": grid, "multiprocessors": tuner.device_props.multi_processor_count or 1}

    tuner_class._create_compile_options = create_with_grid
