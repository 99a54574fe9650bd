"""The keywords that steer a compilation."""

import operator
from collections.abc import Mapping
from typing import Any

from tegula import _native, knobs
from tegula.errors import ArgumentError

# Triton's options that mean nothing here. They are accepted, kept and shown in a kernel's metadata.
_IGNORED: dict[str, object] = {
    "num_ctas": 1,
    "warp_size": 32,
    "enable_reflect_ftz": True,
    "ptx_version": None,
    "ptx_options": None,
    "instrumentation_mode": "",
    "max_num_imprecise_acc_default": None,
    "default_dot_input_precision": "tf32",
    "allowed_dot_input_precisions": ("tf32", "tf32x3", "ieee"),
    "supported_fp8_dtypes": ("fp8e4b8", "fp8e4nv", "fp8e5", "fp8e5b16"),
    "deprecated_fp8_dot_operand_dtypes": (),
    "kpack": 1,
    "num_cpu_threads": 0,
}


class Options:
    """Unknown keywords are dropped, and None stands for the default."""

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        given = {name: getattr(value, "value", value) for name, value in keywords.items() if value is not None}

        def count(name: str, default: int, most: int) -> int:
            value = given.get(name, default)
            if not hasattr(value, "__index__") or not 0 <= operator.index(value) <= most:
                raise ArgumentError(f"{name} must be an integer from 0 to {most}, not {value!r}")
            return operator.index(value)

        self.num_warps = count("num_warps", 4, 1024)
        if self.num_warps.bit_count() != 1:
            raise ArgumentError(f"num_warps must be a power of 2, not {self.num_warps}")
        self.num_stages = count("num_stages", 3, 1024)
        self.maxnreg = count("maxnreg", 0, 1024) or None
        self.waves_per_eu = count("waves_per_eu", 0, 1024)
        self.matrix_instr_nonkdim = count("matrix_instr_nonkdim", 0, 1024)
        self.debug = bool(given.get("debug")) or knobs.runtime.debug
        self.sanitize_overflow = bool(given.get("sanitize_overflow", True))
        self.enable_fp_fusion = bool(given.get("enable_fp_fusion", knobs.language.default_fp_fusion))
        self.launch_cooperative_grid = bool(given.get("launch_cooperative_grid"))
        self.launch_pdl = bool(given.get("launch_pdl"))
        self.extern_libs = tuple(dict(given.get("extern_libs", ())).items())
        self.arch = str(given.get("arch", knobs.runtime.override_arch or ""))
        self.plain_abi = bool(given.get("plain_abi", knobs.compilation.plain_abi))
        vars(self).update({name: given.get(name, default) for name, default in _IGNORED.items()})

    def _for_back_end(self) -> dict[str, Any]:
        return {
            "num_warps": self.num_warps,
            "num_stages": max(self.num_stages, 1),
            "max_registers": self.maxnreg or 0,
            "waves_per_eu": self.waves_per_eu,
            "matrix_instr_nonkdim": self.matrix_instr_nonkdim,
            "fp_fusion": self.enable_fp_fusion,
        }

    def hash(self) -> str:
        return _native.sha256(repr(vars(self)))


OPTION_NAMES = frozenset(vars(Options({})))
