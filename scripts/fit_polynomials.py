#!/usr/bin/env python3
"""Fits the polynomials of stdlib/elementary.py, and prints their float32 coefficients, highest power first."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = Callable[[Array], Array]

erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def minimax(basis: Array, target: Array) -> Array:
    """Lawson's iteration: least squares, reweighted toward the largest errors."""
    weights = np.ones(len(target))
    for _ in range(300):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        weights *= np.abs(basis @ solution - target) + 1e-30
        weights /= weights.sum()
    return solution


def fit(name: str, low: float, high: float, powers: range, wanted: Function, scale: Function) -> None:
    """A sum of these powers of x that is near `wanted(x)`, relative to `scale(x)`."""
    x = (low + high) / 2 + (high - low) / 2 * np.cos(np.linspace(0, np.pi, 1000))
    basis = x[:, None] ** np.array(powers) / scale(x)[:, None]
    rest = wanted(x) / scale(x)
    coefficients = []
    # Rounding one coefficient at a time lets the later ones make up for it.
    for index in range(len(powers)):
        coefficients.append(np.float32(minimax(basis[:, index:], rest)[0]))
        rest = rest - basis[:, index] * coefficients[-1]
    print(f"{name}: ({', '.join(map(str, reversed(coefficients)))})  # error {np.abs(rest).max() * 2**24:.2f} / 2^24")


fit("log", -1 / 3, 1 / 3, range(2, 11), lambda x: np.log1p(x) - x, np.log1p)
fit("expm1", -0.41, 0.41, range(2, 8), lambda x: np.expm1(x) - x, np.expm1)
fit("tanh", 1e-3, 0.6, range(3, 13, 2), lambda x: np.tanh(x) - x, np.tanh)
fit("erf, small", 1e-3, 0.92, range(1, 13, 2), lambda x: erf(x) - x, erf)
fit("erf, large", 0.92, 4, range(1, 8), lambda x: np.log2(erfc(x)), lambda x: erf(x) / erfc(x) / math.log(2))
fit("sin", 1e-3, 1, range(3, 11, 2), lambda x: np.sin(x) - x, np.sin)
fit("cos", 1e-3, 1, range(2, 10, 2), lambda x: np.cos(x) - 1, np.cos)
fit("atan", 1e-3, 1, range(3, 19, 2), lambda x: np.arctan(x) - x, np.arctan)
