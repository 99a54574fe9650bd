"""Whether two arrays agree."""

from typing import Any


def assert_close(x: Any, y: Any, atol: Any = None, rtol: Any = None, err_msg: str = "") -> None:
    """Compares arrays of any library. A tolerance may be a function of `x`'s element type."""
    import numpy

    def tolerance(given: Any, default: float) -> float:
        return float(default if given is None else given(x.dtype) if callable(given) else given)

    def on_host(array: Any) -> Any:
        if hasattr(array, "detach"):
            return array.detach().cpu().double().numpy()
        return array.numpy() if hasattr(array, "numpy") else numpy.asarray(array)

    numpy.testing.assert_allclose(on_host(x), on_host(y), tolerance(rtol, 0), tolerance(atol, 1e-2), err_msg=err_msg)
