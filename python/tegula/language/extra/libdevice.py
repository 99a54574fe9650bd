"""The functions of NVIDIA's libdevice, on every target. Overloads are chosen by the operands' types."""

from tegula.language._symbolic import markers_under

globals().update(markers_under("libdevice."))
