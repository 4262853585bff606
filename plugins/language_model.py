"""A small GPT that predicts the bytes of a text, as a setting. Copy this file for your own model.

minwidth score mine.py swiglu --setting plugins/language_model.py:SETTING --option text=book.txt
"""

import sysconfig
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

import minwidth as mw

#: The bytes that the model sees at once, the sequences in a batch, and the width of a head.
CONTEXT, BATCH, HEAD = 32, 16, 32
#: The text is cut into this many parts, and every twentieth is held out.
PARTS = 200
#: The held-out sequences that give the loss.
HELD_OUT = 2048


class Block(nn.Module):
    def __init__(self, activation: mw.Activation, width: int) -> None:
        super().__init__()
        # A gate has three matrices where others have two, so it gets two thirds of the units.
        units = round(8 * width / 3) if activation.gate else 4 * width
        self.attend, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up = nn.Linear(width, 2 * units if activation.gate else units)
        self.sigma, self.down = activation.layer(), nn.Linear(units, width)
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        for linear in (self.attend, self.up):
            nn.init.normal_(linear.weight, std=width**-0.5)
        for linear in (self.mix, self.down):  # each block starts as the identity
            nn.init.zeros_(linear.weight)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.attend(self.norms[0](x)).unflatten(-1, (3, -1, HEAD))
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        change: Tensor = self.down(self.sigma(self.up(self.norms[1](x))))
        return x + change


class GPT(nn.Module):
    def __init__(self, activation: mw.Activation, width: int, depth: int) -> None:
        super().__init__()
        self.embed, self.places = nn.Embedding(256, width), nn.Embedding(CONTEXT, width)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 256))
        self.blocks = nn.Sequential(*(Block(activation, width) for _ in range(depth)))

    def forward(self, rows: Tensor) -> Tensor:
        """The mean loss of predicting each byte of the rows from those before it."""
        with torch.autocast(rows.device.type, torch.bfloat16, enabled=rows.is_cuda):
            logits = self.head(self.blocks(self.embed(rows[:, :-1]) + self.places.weight))
        return functional.cross_entropy(logits.flatten(0, 1).float(), rows[:, 1:].flatten())


def sequences(text: str) -> tuple[Tensor, Tensor]:
    """Every sequence of the training part, and an even choice from the held-out part."""
    files = [Path(text)] if text else sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    content = bytearray(b"".join(file.expanduser().read_bytes() for file in files))
    if len(content) < PARTS * 2 * CONTEXT:
        raise mw.InputError(
            f"{text} has under {PARTS * 2 * CONTEXT:,} bytes, too few to learn from"
        )
    size = len(content) // PARTS
    parts = torch.frombuffer(content, dtype=torch.uint8)[: PARTS * size].view(PARTS, size)
    is_held = torch.arange(PARTS) % 20 == 10
    seen, held = (parts[which].flatten().unfold(0, CONTEXT + 1, 1) for which in (~is_held, is_held))
    return seen, held[:: max(len(held) // HELD_OUT, 1)]


def train(
    activation: mw.Activation,
    seed: int,
    text: str = "",
    width: int = 64,
    depth: int = 2,
    steps: int = 2000,
    rate: float = 0.008,
    compiled: bool = False,
    device: str = "cpu",
) -> dict[str, object]:
    """The held-out loss in nats a byte. With no `text`, it learns Python's standard library.

    The curve has the mean training loss over each twentieth of the steps.
    """
    if width % HEAD:
        raise mw.InputError(f"the width must be a multiple of {HEAD}, and {width} is not")
    seen, held = sequences(text)
    # The batches are drawn first, so that they do not depend on the shapes of the weights.
    batches = torch.randint(len(seen), (steps, BATCH))
    model = GPT(activation, width, depth).to(device)
    loss_of = torch.compile(model) if compiled else model
    optimiser = torch.optim.AdamW(model.parameters(), rate, (0.9, 0.98), fused=True)
    losses = torch.empty(steps, device=device)
    for step, batch in enumerate(batches):
        # The rate rises over the first twentieth of the steps, and then falls to 0.
        optimiser.param_groups[0]["lr"] = rate * min(20 * (step + 1), steps - step) / steps
        optimiser.zero_grad()
        loss = loss_of(seen[batch].long().to(device))
        loss.backward()
        losses[step] = loss.detach()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
    model.eval()
    with torch.no_grad():
        total = sum(len(rows) * float(model(rows.long().to(device))) for rows in held.split(64))
    stretches = torch.arange(steps).tensor_split(min(steps, 20))
    return {
        "loss": total / len(held),
        "parameters": sum(p.numel() for p in model.parameters()),
        "curve": {int(each[-1]) + 1: float(losses[each].mean()) for each in stretches},
    }


SETTING = mw.Setting(
    "language_model",
    train,
    unit="nats",
    precision=0.01,
    tune={"rate": [0.004, 0.008, 0.016]},
    description=(
        "A GPT of {depth} blocks and width {width} learnt to predict the bytes of a text, in "
        "{steps} AdamW steps of 512 bytes. The loss is that on a held-out twentieth of the text."
    ).format_map,
)


@mw.hookimpl
def minwidth_settings() -> list[mw.Setting]:
    return [SETTING]
