"""Host tensors that tell a library they are on a card, if it put them there. PyTorch and Tegula see the truth."""

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils import _device

_CARD = torch.device("cuda", 0)
_ANSWERS = {
    torch.Tensor.device.__get__: _CARD,
    torch.Tensor.is_cuda.__get__: True,
    torch.Tensor.is_cpu.__get__: False,
    torch.Tensor.get_device: 0,
}
_ONLY_NAME_DEVICES = (torch.device, torch._C._nn._parse_to)
_TOLD_THE_TRUTH = ("torch", "tegula", "triton")


def _tensors(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            if value.layout == torch.strided:
                yield value
        elif isinstance(value, list | tuple) and value and isinstance(value[0], torch.Tensor):
            yield from _tensors(value)


def _is_on_card(tensor: Any) -> bool:
    # The mark is on the storage, so that views and parameters share it.
    return hasattr(tensor.untyped_storage(), "is_on_card")


def _take_destination(function: Any, args: list[Any], kwargs: dict[str, Any]) -> str | None:
    """The kind of device that a call asks for, if any. A request for the card is rewritten to one for the host."""
    if kwargs.get("device") is None and _device.CURRENT_DEVICE and function in _device._device_constructors():
        kwargs["device"] = _device.CURRENT_DEVICE
    holder: Any = kwargs
    key: str | int = "device"
    if function is torch.Tensor.to and len(args) > 1 and not isinstance(args[1], torch.dtype | None):
        if isinstance(args[1], torch.Tensor):
            return "cuda" if _is_on_card(args[1]) else args[1].device.type
        holder, key = args, 1
    elif kwargs.get("device") is None:
        return None
    kind: str = "cuda" if isinstance(holder[key], int) else torch.device(holder[key]).type
    if kind == "cuda":
        holder[key] = "cpu"
    return kind


def _call(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if function in (torch.Tensor.cuda, torch.Tensor.cpu):
        function, args, kwargs = torch.Tensor.to, [args[0], function.__name__], {}
    kwargs.pop("pin_memory", None)
    destination = _take_destination(function, args, kwargs)
    inputs = list(_tensors((*args, *kwargs.values())))
    result = function(*args, **kwargs)
    outputs = list(_tensors((result,)))
    ends_on_card = destination == "cuda" if destination else bool(outputs) and any(map(_is_on_card, inputs))
    if destination and inputs and result is inputs[0] and _is_on_card(result) != ends_on_card:
        result = result.clone()
        outputs = [result]
    if ends_on_card:
        for output in outputs:
            if not any(output is given for given in inputs):
                output.untyped_storage().is_on_card = True
    return result


class _Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, _types: object, args: Any = (), kwargs: Any = None) -> Any:
        if function in _ANSWERS:
            asker = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
            if asker not in _TOLD_THE_TRUTH and any(map(_is_on_card, _tensors(args))):
                return _ANSWERS[function]
        if function in _ANSWERS or function in _ONLY_NAME_DEVICES:
            return function(*args, **(kwargs or {}))
        return _call(function, list(args), dict(kwargs or {}))


def _serve_python_operators() -> None:
    """What a library registers for CUDA runs on the host, and in the mode, which PyTorch leaves during an operator."""
    register = torch.library.Library.impl

    def register_for_host(
        library: Any, name: Any, body: Callable[..., Any], dispatch_key: str = "", **rest: Any
    ) -> Any:
        if library.ns in ("aten", "prims") or dispatch_key not in ("CUDA", "CompositeExplicitAutograd"):
            return register(library, name, body, dispatch_key, **rest)

        @functools.wraps(body)
        def in_mode(*args: Any, **kwargs: Any) -> Any:
            with _Mode():
                return body(*args, **kwargs)

        return register(library, name, in_mode, dispatch_key.replace("CUDA", "CPU"), **rest | {"allow_override": True})

    torch.library.Library.impl = register_for_host


def install() -> None:
    _serve_python_operators()
    _Mode().__enter__()
