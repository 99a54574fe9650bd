"""Found first on the path of a process whose parent called `tegula.install()`; puts Tegula in its own place."""

import importlib.util
import os
import sys

if importlib.util.find_spec("tegula") is None:
    sys.path.append(os.path.abspath(os.path.join(__file__, *[os.pardir] * 5)))

import tegula

tegula.install()
