"""A pytest plugin. Liger tests its Qwen2-VL kernel against a function that newer releases of Transformers lack."""

import importlib
from typing import Any

import torch


def pytest_sessionstart() -> None:
    model = importlib.import_module("transformers.models.qwen2_vl.modeling_qwen2_vl")
    if hasattr(model, "apply_multimodal_rotary_pos_emb"):
        return

    def rotate(q: Any, k: Any, cos: Any, sin: Any, sections: list[int]) -> tuple[Any, ...]:
        """The tables have one layer each for time, height and width, and the sections take turns among them."""
        layers = torch.arange(3).repeat_interleave(torch.tensor(sections)).repeat(2).to(cos.device)
        cos, sin = (table.gather(0, layers.expand_as(table[:1]))[0, :, None] for table in (cos, sin))
        return tuple(x * cos + model.rotate_half(x) * sin for x in (q, k))

    vars(model)["apply_multimodal_rotary_pos_emb"] = rotate
    model.Qwen2VLRotaryEmbedding.recomposition_frequencies = lambda _, half: torch.cat((half, half), -1)
