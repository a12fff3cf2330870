"""Time PyTorch on the network of `make gpu-check`, with its rows already on the device."""

import sys
import time

import torch

ROWS, BATCH, COUNTS, CATEGORIES, SLOTS = 1 << 19, 2048, 26, 26, 1 << 20


def rows_per_second(device: str, uses_bf16: bool) -> float:
    numbers = torch.randn(ROWS, COUNTS, device=device)
    slots = torch.randint(SLOTS, (ROWS, CATEGORIES), device=device)
    labels = torch.randint(2, (ROWS,), device=device).float()
    table = torch.nn.Embedding(SLOTS, 8, sparse=True, device=device)
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    layers = torch.nn.Sequential(linear(COUNTS + 8 * CATEGORIES, 128), relu(), linear(128, 64), relu(), linear(64, 1))
    optimisers = torch.optim.Adam(layers.to(device).parameters(), fused=True), torch.optim.Adagrad(table.parameters())
    for _ in range(2):  # The first pass warms up.
        started = time.perf_counter()
        for first in range(0, ROWS, BATCH):
            batch = slice(first, first + BATCH)
            with torch.autocast(device, torch.bfloat16, enabled=uses_bf16):
                margins = layers(torch.cat([numbers[batch], table(slots[batch]).flatten(1)], 1))
            loss = torch.nn.functional.binary_cross_entropy_with_logits(margins[:, 0].float(), labels[batch])
            loss.backward()
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
        loss.item()
    return ROWS / (time.perf_counter() - started)


if __name__ == "__main__":
    for precision in ("fp32", "bf16"):
        speed = rows_per_second(sys.argv[1] if len(sys.argv) > 1 else "cuda", precision == "bf16")
        print(f"PyTorch {torch.__version__}, mlp {precision}, resident: {speed / 1e6:.2f} million rows a second")
