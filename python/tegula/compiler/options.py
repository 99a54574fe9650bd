"""The keywords that steer a compilation."""

from collections.abc import Mapping
from typing import Any

from tegula import _native

# Triton's options that mean nothing here. They are accepted, kept and shown in a kernel's metadata.
_IGNORED: dict[str, object] = {
    "warp_size": 32,
    "enable_reflect_ftz": True,
    "ptx_version": None,
    "ptx_options": None,
    "instrumentation_mode": "",
    "max_num_imprecise_acc_default": None,
    "default_dot_input_precision": "tf32",
    "allowed_dot_input_precisions": ("tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"),
    "supported_fp8_dtypes": ("fp8e4b8", "fp8e4nv", "fp8e5", "fp8e5b16"),
    "deprecated_fp8_dot_operand_dtypes": (),
    "num_cpu_threads": 0,
}
# No launch takes these. With them a caller of `compile` promises the grid of all launches and gives the card's size,
# or has each launch get a plan of its own, as those of `jit` do.
ABOUT_GRIDS = ("only_grid", "multiprocessors", "replans")


class Options:
    """Unknown keywords are dropped, and None stands for the default."""

    num_warps: int
    num_stages: int

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        settled = _native.settle_options(dict(keywords))
        vars(self).update(settled, maxnreg=settled["maxnreg"] or None)
        vars(self).update({name: keywords[name] for name in ABOUT_GRIDS if name in keywords})
        for name, default in _IGNORED.items():
            given = keywords.get(name)
            vars(self)[name] = default if given is None else getattr(given, "value", given)

    def hash(self) -> str:
        return _native.sha256(repr(vars(self)))
