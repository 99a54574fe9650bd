"""Sorting, by a bitonic network over integer keys. Floats are ordered by their bits, so a NaN sorts above infinity."""

import tegula.language as tl


def _toggle_key(bits, dtype):
    """Maps an element's bits to a signed integer that sorts upward, and back."""
    if dtype.is_floating():
        bits ^= (bits >> (dtype.primitive_bitwidth - 1)) & bits.dtype.get_int_max_value()
    elif dtype.is_int_unsigned():
        bits ^= bits.dtype.get_int_min_value()
    return bits


def _keys_of(x, descending):
    if x.dtype.is_bool():
        return _keys_of(x.to(tl.int8), descending)
    keys = _toggle_key(x.to(tl.get_int_dtype(x.dtype.primitive_bitwidth, True), bitcast=True), x.dtype)
    return ~keys if descending else keys


def _elements_of(keys, dtype, descending):
    if dtype.is_bool():
        return _elements_of(keys, tl.int8, descending) != 0
    return _toggle_key(~keys if descending else keys, dtype).to(dtype, bitcast=True)


def _merge(keys, length):
    """Sorts each bitonic run of `length` along the last axis: upward if it is an even one, else downward."""
    width: tl.constexpr = keys.shape[-1]
    position = tl.arange(0, width)
    for level in tl.static_range(tl._log2(length) - 1, -1, -1):
        pairs = tl.reshape(keys, (-1, 2, 1 << level))
        partner = tl.reshape(pairs ^ tl.xor_sum(pairs, 1, keep_dims=True), keys.shape)
        takes_least = ((position & (1 << level)) == 0) == ((position & length) == 0)
        keys = tl.where(takes_least, tl.minimum(keys, partner), tl.maximum(keys, partner))
    return keys


def _swap_with_last(x, dim):
    if dim is None:
        return x
    axes = list(range(len(x.shape)))
    axes[dim], axes[-1] = axes[-1], axes[dim]
    return tl.permute(x, axes)


def sort(x, dim=None, descending=False):
    keys = _keys_of(_swap_with_last(x, dim), descending)
    width: tl.constexpr = keys.shape[-1]
    levels: tl.constexpr = tl._log2(2 * width - 1)
    if width < 1 << levels:
        padding = tl.full((*keys.shape[:-1], (1 << levels) - width), keys.dtype.get_int_max_value(), keys.dtype)
        keys = tl.cat(keys, padding, dim=-1)
    for level in tl.static_range(levels):
        keys = _merge(keys, 2 << level)
    return _swap_with_last(_elements_of(keys[..., :width], x.dtype, descending), dim)


def topk(x, k, dim=None, descending=True):
    rows = _swap_with_last(x, dim)
    tl.static_assert(1 <= k <= rows.shape[-1], f"k must be from 1 to {rows.shape[-1]}, not {k}")
    return _swap_with_last(tl.sort(rows, None, descending)[..., :k], dim)


def bitonic_merge(x, dim=None, descending=False):
    keys = _keys_of(_swap_with_last(x, dim), descending)
    width: tl.constexpr = keys.shape[-1]
    if width & (width - 1):
        return tl.sort(x, dim, descending)
    return _swap_with_last(_elements_of(_merge(keys, width), x.dtype, descending), dim)
