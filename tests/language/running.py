"""Runs a fragment of the language, so that a test can be one line."""

import itertools
import linecache
import textwrap

import torch

import tegula
import tegula.language as tl
from tegula.language.extra import libdevice

_numbers = itertools.count()


def define(source, name="kernel", **scope):
    """The function of that name in a module with this source."""
    file = f"<source {next(_numbers)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope |= {"tegula": tegula, "tl": tl, "libdevice": libdevice, "__name__": "fragment"}
    exec(compile(source, file, "exec"), scope)
    return scope[name]


def kernel_of(parameters, body, **scope):
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return define(f"@tegula.jit\ndef kernel({', '.join(parameters)}):\n{body}\n", **scope)


def evaluate(device, body, like, scope=None, **inputs):
    """Loads each input as a tile of its shape, runs the body, and returns its last line's value as `like` is."""
    *statements, result = textwrap.dedent(body).strip().split("\n")
    tiles = {name: value for name, value in inputs.items() if isinstance(value, torch.Tensor)}
    lines = [f"{name} = tl.load({name} + {_places(tile)})" for name, tile in tiles.items()]
    lines += [*statements, f"result = {result}", f"tl.static_assert(result.shape == {tuple(like.shape)}, result.shape)"]
    lines.append(f"tl.store(out + {_places(like)}, result)")
    out = torch.zeros(like.shape, dtype=like.dtype, device=device)
    arguments = [value.contiguous().to(device) if name in tiles else value for name, value in inputs.items()]
    kernel_of(["out", *inputs], "\n".join(lines), **(scope or {}))[(1,)](out, *arguments)
    return out.cpu()


def _places(tile):
    return f"tl.reshape(tl.arange(0, {tile.numel()}), {tuple(tile.shape)})"


def check(device, body, expected, scope=None, tolerance=0, **inputs):
    expected = torch.as_tensor(expected)
    got = evaluate(device, body, expected, scope, **inputs)
    torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
