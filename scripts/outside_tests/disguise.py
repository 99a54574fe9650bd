"""Lets tests that were written for a GPU run on Tegula's host targets."""

import importlib
from collections.abc import Callable
from typing import Any


def _on_host(value: Any) -> Any:
    is_device = isinstance(value, str) or type(value).__name__ == "device"
    return "cpu" if is_device and str(value).partition(":")[0] == "cuda" else value


def keep_tensors_on_host() -> None:
    torch = importlib.import_module("torch")

    def redirect(
        _mode: object, function: Callable[..., Any], _types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is torch.Tensor.cuda:
            return args[0].clone()
        keywords = {name: _on_host(value) for name, value in (kwargs or {}).items() if name != "pin_memory"}
        return function(*map(_on_host, args), **keywords)

    type("HostOnly", (torch.overrides.TorchFunctionMode,), {"__torch_function__": redirect})().__enter__()
    vars(torch.cuda).update(synchronize=lambda *_: None, device=lambda *_: torch.no_grad())


def _flush_subnormal_halves(torch: Any) -> None:
    """The matrix units of gfx90a take them for zero, in the products that tests compare with too."""
    matmul = torch.matmul

    def flushed(x: Any) -> Any:
        return torch.where(x.abs() < torch.finfo(x.dtype).tiny, 0, x) if x.dtype == torch.float16 else x

    torch.matmul = lambda a, b, **keywords: matmul(flushed(a), flushed(b), **keywords)


def pose_as_card(card: str) -> None:
    """Tests then take their branches for that card, such as "90" or "gfx942", whichever target runs their kernels."""
    torch = importlib.import_module("torch")
    drivers = importlib.import_module("tegula.runtime.driver")
    targets = importlib.import_module("tegula._devices.targets")
    card = card.removeprefix("sm_")
    target = targets.target_named(f"sm_{card}" if card.isdecimal() else card)
    capability = divmod(int(card), 10) if card.isdecimal() else (int(card[3:-2]), int(card[-2]))
    vars(torch.cuda).update(
        get_device_capability=lambda *_: capability, get_device_name=lambda *_: "", current_device=lambda: 0
    )
    host = drivers.CpuDriver()
    host.get_current_target = lambda: target
    host.get_device_interface = lambda: torch.cpu
    drivers.driver.set_active(host)
    if card == "gfx90a":
        _flush_subnormal_halves(torch)
