"""Makes `triton.x` the very module that `tegula.x` is, so that `isinstance` and pickles agree between the two names."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tegula.compat import pytorch
from tegula.compat.names import ALIAS_FOLDER, TRITON_VERSION, real_name

# Those that `import triton` alone makes reachable as attributes.
_EAGER = ("triton._C", "triton.backends", "triton.compiler.errors", "triton.runtime.cache", "triton.runtime.errors")


class _Importer:
    """Both finder and loader of the names under `triton`."""

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if name == "torch._inductor.compile_fx":
            pytorch.check_release()
            pytorch.tag_cached_graphs()
            pytorch.lead_workers_to(ALIAS_FOLDER)  # Again, since the path may have grown.
        if name in pytorch.ADAPTERS:
            return pytorch.adapted_spec(name, path)
        if name.partition(".")[0] != "triton":
            return None
        real = real_name(name)
        if real not in sys.modules and importlib.util.find_spec(real) is None:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        # Returning the real module from `create_module` would let the import system overwrite its spec.
        sys.modules[placeholder.__name__] = importlib.import_module(real_name(placeholder.__name__))

    def find_distributions(self, context: Any) -> Iterator[Any]:
        """Answers `importlib.metadata.version("triton")`."""
        if context.name == "triton":
            from tegula.compat.distribution import TritonDistribution

            yield TritonDistribution()


def _rename_language() -> None:
    """PyTorch rebuilds a kernel's imports from `__module__`, and follows only names that start with `triton`."""
    public = [name for name in sys.modules if name.startswith("triton.language") and "._" not in name]
    # All are found first, since an instance would take on the new name of its class's module.
    homes = [
        (item, module_name)
        for module_name in sorted(public, key=len)
        for name, item in vars(sys.modules[module_name]).items()
        if getattr(item, "__name__", None) == name and getattr(item, "__module__", "").startswith("tegula.language")
    ]
    for item, module_name in reversed(homes):  # The shortest name wins.
        item.__module__ = module_name


def _refuse_if_late(triton: ModuleType | None) -> None:
    origin = getattr(triton, "__file__", None) or "an unknown place"
    if triton is None and "torch._dynamo" in sys.modules:
        reason = "torch._dynamo is already imported, and remembers that it found no Triton"
    elif triton is not None and "tegula" not in vars(triton):  # A stand-in has imported that.
        reason = f"Triton is already imported, from {origin}"
    else:
        return
    raise ImportError(
        f"{reason}. Call tegula.install() before importing anything that uses Triton or torch.compile, or start the "
        "program with `tegula run`."
    )


def answer_as_triton(package: ModuleType) -> None:
    loaded = sys.modules.get("triton")
    if loaded is package:
        return
    _refuse_if_late(loaded)

    sys.meta_path.insert(0, _Importer())
    # Importing a submodule anew would rebind its parent's attribute, and `runtime.driver` is not the module.
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "tegula":
            sys.modules["triton" + name.removeprefix("tegula")] = module
    for name in _EAGER:
        importlib.import_module(name)
    _rename_language()
    vars(package)["__version__"] = TRITON_VERSION

    if ALIAS_FOLDER not in sys.path:
        sys.path.insert(0, ALIAS_FOLDER)
    inherited = [
        entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry not in ("", ALIAS_FOLDER)
    ]
    os.environ["PYTHONPATH"] = os.pathsep.join([ALIAS_FOLDER, *inherited])
    pytorch.lead_workers_to(ALIAS_FOLDER)
    for name in pytorch.ADAPTERS.keys() & sys.modules.keys():
        pytorch.adapt(sys.modules[name])
    if folder := os.environ.get("TEGULA_RECORD"):  # Set by `tegula record` for all of a program's processes.
        importlib.import_module("tegula.replay.recorder").start(folder)
    if folder := os.environ.get("TEGULA_PROFILE"):  # And this by `tegula profile`.
        importlib.import_module("tegula.profiling.collector").Collector(folder).listen()
