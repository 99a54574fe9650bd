"""`dot_scaled`: products of microscaled matrices, which are decoded to 16-bit floats first."""

import tegula.language as tl


def _decode_e2m1(nibbles):
    """Moved to the top of a float16's fields, the code is its value times 2^-14, subnormals included."""
    bits = nibbles.to(tl.uint16)
    return (((bits & 8) << 12) | ((bits & 7) << 9)).to(tl.float16, bitcast=True).to(tl.float32) * 16384.0


def _decode(x, format, packed_last):
    if format == "e2m1":
        rows = x if packed_last else tl.trans(x)
        values = _decode_e2m1(tl.interleave(rows & 15, (rows >> 4) & 15))
        return values if packed_last else tl.trans(values)
    names: tl.constexpr = ("e4m3", "e5m2", "bf16", "fp16")
    dtypes: tl.constexpr = (tl.float8e4nv, tl.float8e5, tl.bfloat16, tl.float16)
    tl.static_assert(format in names, f"the format must be e2m1, e4m3, e5m2, bf16 or fp16, not {format}")
    (dtype,) = [dtypes[i] for i in range(4) if names[i] == format]
    return x.to(dtype, bitcast=True)


def _apply_scale(values, scale):
    """`values` is [..., rows, K], and `scale` has a factor for each group along K."""
    if scale is None:
        return values
    group: tl.constexpr = 16 if scale.dtype.is_fp8e4nv() else 32
    expected: tl.constexpr = (*values.shape[:-1], values.shape[-1] // group)
    tl.static_assert(scale.shape == expected, f"a scale must have the shape {expected}, not {scale.shape}")
    if scale.dtype.is_floating():
        factor = scale.to(tl.float32)
    else:
        exponent = scale.to(tl.uint8).to(tl.int32)
        bits = tl.maximum(exponent << 23, 1 << 22)  # 2^-127 is subnormal
        factor = tl.where(exponent == 255, float("nan"), bits.to(tl.float32, bitcast=True))
    return tl.reshape(tl.reshape(values.to(tl.float32), (*expected, group)) * factor[..., None], values.shape)


def dot_scaled(
    lhs,
    lhs_scale,
    lhs_format,
    rhs,
    rhs_scale,
    rhs_format,
    acc=None,
    fast_math=False,
    lhs_k_pack=True,
    rhs_k_pack=True,
    out_dtype=tl.float32,
):
    dtype = tl.float16 if "fp16" in (lhs_format, rhs_format) else tl.bfloat16
    left = _apply_scale(_decode(lhs, lhs_format, lhs_k_pack), lhs_scale)
    right = _apply_scale(_decode(tl.trans(rhs), rhs_format, rhs_k_pack), rhs_scale)
    return tl.dot(left.to(dtype), tl.trans(right.to(dtype)), acc, out_dtype=out_dtype)
