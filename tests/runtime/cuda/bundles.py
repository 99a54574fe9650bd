"""As scenarios.py, but in a process that has imported PyTorch."""

from recorded import calls, floats
from retiled_bundle import NARROW, WIDE, build


def test_a_bundle_is_retiled_to_suit_each_grid(tmp_path):
    total, x, out = build(tmp_path, "sm_90"), floats(), floats()

    def blocks(programs, width):
        for _ in range(2):  # The second takes a shortcut.
            total[(programs,)](x, out, 3, width)
        first, second = calls("launch")
        assert first["grid"] == second["grid"]
        return first["grid"][0]

    assert blocks(200, NARROW) == 200 and blocks(1 << 16, NARROW) <= 1 << 14
    assert blocks(4, WIDE) >= 16 and blocks(200, NARROW) == 200
