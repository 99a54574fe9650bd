"""Trains a small GPT on this folder's source text, with hand-written layer norm, attention and cross entropy.

    python train.py [--steps N] [--layers N] [--compile]
    torchrun --nproc-per-node 2 train.py ...      under DistributedDataParallel

It runs on GPUs if there are any, else on the CPU.
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed
from operators import attention, cross_entropy, layer_norm
from torch import Tensor, nn

BATCH, LENGTH, WIDTH, HEADS, VOCABULARY = 8, 64, 96, 3, 128


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x, self.weight, self.bias)[0]


class Block(nn.Module):
    """Works on a [batch * length, width] array."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.mix = nn.Sequential(LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        projected = self.project(x).view(BATCH, LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        attended, _ = attention(*projected.contiguous().flatten(1, 2))
        x = x + self.merge(attended.view(BATCH, HEADS, LENGTH, -1).transpose(1, 2).reshape(-1, WIDTH))
        return x + self.mix(x)


class GPT(nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Parameter(torch.randn(LENGTH, WIDTH) * 0.1)
        self.layers = nn.Sequential(*(Block() for _ in range(layers)), LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))

    def forward(self, text: Tensor) -> Tensor:
        """The loss of predicting each letter of a [batch, length + 1] array from those before it."""
        logits = self.layers((self.embed(text[:, :-1]) + self.positions).flatten(0, 1))
        return cross_entropy(logits, text[:, 1:].flatten())[0].mean()


def choose_device() -> torch.device:
    """Under torchrun, also joins the other ranks."""
    gpus = torch.cuda.device_count()
    if gpus:
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % gpus)
    if "RANK" in os.environ:
        torch.distributed.init_process_group("nccl" if gpus >= int(os.environ["LOCAL_WORLD_SIZE"]) else "gloo")
    return torch.device("cuda" if gpus else "cpu")


def say(line: str) -> None:
    print(f"{line}\n", end="")  # In one write, as the ranks share a terminal.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--compile", action="store_true", help="let torch.compile fuse what lies between the kernels")
    args = parser.parse_args()

    device, rank = choose_device(), int(os.environ.get("RANK", 0))
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    passages = torch.tensor(list(source), device=device).unfold(0, LENGTH + 1, 1)
    torch.manual_seed(rank)
    model = GPT(args.layers).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    forward = nn.parallel.DistributedDataParallel(model) if torch.distributed.is_initialized() else model
    if args.compile:
        forward = torch.compile(forward, options={"cpu_backend": "triton"})

    for step in range(1, args.steps + 1):
        loss = forward(passages[torch.randint(len(passages), (BATCH,))])
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if rank == 0 and (step == 1 or step % 10 == 0):
            say(f"step {step}: loss {loss.item():.3f}")
    checksum = sum(parameter.sum().item() for parameter in model.parameters())
    say(f"rank {rank}: the weights sum to {checksum:.4f}")
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
