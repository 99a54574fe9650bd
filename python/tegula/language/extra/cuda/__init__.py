"""What kernels for NVIDIA GPUs import."""

from tegula.language._symbolic import marker
from tegula.language.extra.cuda import libdevice

__all__ = ["gdc_launch_dependents", "gdc_wait", "globaltimer", "libdevice", "num_threads", "num_warps", "smid"]

gdc_launch_dependents = marker("cuda.gdc_launch_dependents")
gdc_wait = marker("cuda.gdc_wait")
globaltimer = marker("cuda.globaltimer")
num_threads = marker("cuda.num_threads")
num_warps = marker("cuda.num_warps")
smid = marker("cuda.smid")
