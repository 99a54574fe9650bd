"""What kernels for NVIDIA GPUs import."""

from tegula.language._symbolic import marker
from tegula.language.extra.cuda import libdevice

__all__ = ["gdc_launch_dependents", "gdc_wait", "globaltimer", "libdevice", "smid"]

gdc_launch_dependents = marker("cuda.gdc_launch_dependents")
gdc_wait = marker("cuda.gdc_wait")
globaltimer = marker("cuda.globaltimer")
smid = marker("cuda.smid")
