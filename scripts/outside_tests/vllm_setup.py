"""A pytest plugin that shows vLLM the host's card where it looks past PyTorch."""

import os
from importlib import import_module
from unittest import mock

import torch

import_module("vllm.platforms").builtin_platform_plugins["cuda"] = lambda: "vllm.platforms.cuda.CudaPlatform"
# It accepts a Triton that has no GPU only if it is told that none is visible.
with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES=""):
    if not import_module("vllm.triton_utils").HAS_TRITON:
        raise ImportError("vLLM found Triton unfit, and would define its kernels with placeholders")
import_module("vllm.platforms.cuda").CudaPlatformBase.dist_backend = "gloo"
# The compiled query ends the process where there is no card.
vars(import_module("vllm._custom_ops"))["get_max_shared_memory_per_block_device_attribute"] = lambda device: (
    torch.cuda.get_device_properties(device).shared_memory_per_block_optin
)
# The copy of `triton_kernels` that vLLM ships imports itself by that name.
import_module("vllm.utils.import_utils").import_triton_kernels()
