"""The common float32 functions, without branches or calls, so that they inline and vectorise on every target.

A function named `_nv_<symbol>` stands in for libdevice's `__nv_<symbol>`.
"""

import tegula.language as tl


def _nv_saturatef(x):
    return tl.clamp(x, 0.0, 1.0)
