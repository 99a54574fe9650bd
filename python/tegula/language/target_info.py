"""Compile-time questions about the target."""

from tegula.language._symbolic import marker

cuda_capability_geq = marker("target_info.cuda_capability_geq")
is_cuda = marker("target_info.is_cuda")
is_hip = marker("target_info.is_hip")
is_hip_cdna3 = marker("target_info.is_hip_cdna3")
is_hip_cdna4 = marker("target_info.is_hip_cdna4")
