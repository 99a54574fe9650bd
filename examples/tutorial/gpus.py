"""Chapter 10: compiles the matmul of chapter 4 for GPUs that need not be there, and runs it on the one that is."""

import re

import numpy as np
from matmul import matmul

import tegula

signature = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "M": "i32", "N": "i32", "K": "i32"}
multiples_of_16 = {(index,): [["tt.divisibility", 16]] for index in range(len(signature))}
source = tegula.compiler.ASTSource(matmul, signature, {"BM": 128, "BN": 128, "BK": 64}, multiples_of_16)

for target, listing in [("sm_80", "ptx"), ("sm_90", "ptx"), ("gfx942", "amdgcn")]:
    kernel = tegula.compile(source, target=target)
    print(target, re.search(r"\S*(mma\.sync|mma_async|v_mfma)\S*", kernel.asm[listing])[0])

ones = np.ones((256, 256), np.float16)
a, b = tegula.DeviceArray.from_numpy(ones), tegula.DeviceArray.from_numpy(ones)
c = tegula.DeviceArray((256, 256), np.float16)
matmul[(2, 2)](a, b, c, 256, 256, 256, BM=128, BN=128, BK=64)
assert (c.numpy() == 256).all()
