"""`triton._C.libtriton`. PyTorch makes an MLIR context before it asks what a kernel writes; Tegula needs none."""

from types import SimpleNamespace

ir = SimpleNamespace(context=object, load_dialects=lambda context: None)
