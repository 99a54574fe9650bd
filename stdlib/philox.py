"""Random numbers from Philox (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").

Users see seeded results, so the layout of key and counter and the conversions to floats give Triton's bits.
"""

import tegula.language as tl


def philox_impl(c0, c1, c2, c3, k0, k1, n_rounds=10):
    wide: tl.constexpr = c0.dtype.primitive_bitwidth == 64
    multipliers: tl.constexpr = (0xD2E7470EE14C6C93, 0xCA5A826395121157) if wide else (0xD2511F53, 0xCD9E8D57)
    increments: tl.constexpr = (0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B) if wide else (0x9E3779B9, 0xBB67AE85)
    for _ in tl.static_range(n_rounds):
        c0, c1, c2, c3 = (
            tl.umulhi(c2, multipliers[1]) ^ c1 ^ k0,
            c2 * multipliers[1],
            tl.umulhi(c0, multipliers[0]) ^ c3 ^ k1,
            c0 * multipliers[0],
        )
        k0, k1 = k0 + increments[0], k1 + increments[1]
    return c0, c1, c2, c3


def philox(seed, c0, c1, c2, c3, n_rounds=10):
    bits: tl.constexpr = c0.dtype.primitive_bitwidth
    tl.static_assert(seed.dtype.is_int(), f"the seed must be an integer, not {seed.dtype}")
    tl.static_assert(bits in (32, 64), f"a counter must have 32 or 64 bits, not {bits}")
    word = tl.get_int_dtype(bits, False)
    key = seed.to(tl.uint64)
    high = key >> 32 if bits == 32 else tl.zeros_like(key)
    counter = [part.to(word, bitcast=True) for part in (c0, c1, c2, c3)]
    return tl.philox_impl(*counter, key.to(word), high.to(word), n_rounds)


def randint4x(seed, offset, n_rounds=10):
    low = offset.to(tl.uint32)
    zero = tl.zeros_like(low)
    high = (offset >> 32).to(tl.uint32) if offset.dtype.primitive_bitwidth == 64 else zero
    return tl.philox(seed, low, high, zero, zero, n_rounds)


def randint(seed, offset, n_rounds=10):
    return tl.randint4x(seed, offset, n_rounds)[0]


def uint_to_uniform_float(x):
    """A float32 in [0, 1). Each scale is just under a power of two, so that rounding never reaches 1."""
    bits: tl.constexpr = x.dtype.primitive_bitwidth
    tl.static_assert(x.dtype.is_int() and bits >= 32, f"expected integers of 32 or 64 bits, not {x.dtype}")
    signed = x.to(tl.get_int_dtype(bits, True))
    return (signed ^ (signed >> (bits - 1))) * (4.6566127342e-10 if bits == 32 else 1.0842020432385337e-19)


def rand4x(seed, offsets, n_rounds=10):
    return tl.tuple([tl.uint_to_uniform_float(word) for word in tl.randint4x(seed, offsets, n_rounds)])


def rand(seed, offset, n_rounds=10):
    return tl.uint_to_uniform_float(tl.randint(seed, offset, n_rounds))


def pair_uniform_to_normal(u1, u2):
    """The Box-Muller transform."""
    radius = tl.sqrt(tl.log(tl.maximum(u1, 1e-7)) * -2.0)
    angle = u2 * 6.283185307179586
    return radius * tl.cos(angle), radius * tl.sin(angle)


def randn4x(seed, offset, n_rounds=10):
    uniform = tl.rand4x(seed, offset, n_rounds)
    return tl.pair_uniform_to_normal(*uniform[:2]) + tl.pair_uniform_to_normal(*uniform[2:])


def randn(seed, offset, n_rounds=10):
    return tl.pair_uniform_to_normal(*tl.rand4x(seed, offset, n_rounds)[:2])[0]
