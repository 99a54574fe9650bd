"""Counter-based random numbers."""

from tegula.language._symbolic import marker

pair_uniform_to_normal = marker("pair_uniform_to_normal")
philox = marker("philox")
philox_impl = marker("philox_impl")
rand = marker("rand")
rand4x = marker("rand4x")
randint = marker("randint")
randint4x = marker("randint4x")
randn = marker("randn")
randn4x = marker("randn4x")
uint_to_uniform_float = marker("uint_to_uniform_float")
