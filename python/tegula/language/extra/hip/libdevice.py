"""The same functions as `extra.libdevice`."""

from tegula.language._symbolic import markers_under

globals().update(markers_under("libdevice."))
