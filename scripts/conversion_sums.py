"""Convert three pretrained models from SiLU or GELU, and try the copies on fresh inputs.

`error` is what `mw.convert` states. All other figures are measured here in plain torch, on text or
photographs that it never saw. It writes results/conversion_sums.csv, and resumes from .cases.
Run: python scripts/conversion_sums.py
"""

import copy
import math
import pydoc_data.topics
from functools import partial

import pandas as pd
import torch
import transformers
from conversions import finish, photographs, resumed
from torch import nn
from transformers.activations import NewGELUActivation

import minwidth as mw

ACTIVATIONS, TOLERANCE = ["relu", "leaky_relu", "hardswish", "tanh"], 0.01


def texts(name):
    """The language model, and two chapters of Python's reference in batches of 128 tokens."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def batches(topic, count):
        text = " ".join(pydoc_data.topics.topics[topic].split())
        ids = tokenizer(text, return_tensors="pt", verbose=False).input_ids[:, : 128 * count]
        return [{"input_ids": each, "use_cache": False} for each in ids.split(128, 1)]

    return model, batches("specialnames", 12), batches("execmodel", 8)


def pictures(name):
    """The classifier, with 12 photographs to convert it on, and 8 others."""
    model, batches = photographs(name, size=224, count=4)
    given = [batch for k, batch in enumerate(batches) if k % 5 in (0, 2, 4)]
    return model, given, [batch for k, batch in enumerate(batches) if k % 5 in (1, 3)]


LANGUAGE_MODELS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": (texts, nn.SiLU),
    "distilbert/distilgpt2": (texts, NewGELUActivation),
}
MODELS = {**LANGUAGE_MODELS, "google/vit-base-patch16-224": (pictures, nn.GELU)}
#: What the report says that each model's figures rest on.
DATA = {
    texts: "1,536 tokens of a chapter of Python's reference, and 1,024 fresh ones of another",
    pictures: "48 crops of 12 photographs, and 32 fresh crops of 8 others",
}


def described(rows):
    loads, olds = zip(*(MODELS[name] for name in rows.index.get_level_values("model")), strict=True)
    names = [old.__name__ for old in olds]
    return rows.assign(old=names, tolerance=TOLERANCE, data=[DATA[load] for load in loads])


@torch.no_grad()
def logits_of(model, batches):
    return torch.cat([model(**batch).logits for batch in batches])


def loss_of(logits, batches):
    """A language model's loss on the next token, in nats."""
    if "input_ids" not in batches[0]:
        return math.nan
    ids = torch.cat([batch["input_ids"] for batch in batches])
    return float(nn.functional.cross_entropy(logits[:, :-1].flatten(0, 1), ids[:, 1:].flatten()))


def figures(model, fresh, wanted):
    """The worst logit's error, the share of top predictions that stay, and the loss."""
    logits = logits_of(model, fresh)
    got, wanted = logits.flatten(0, -2), wanted.flatten(0, -2)
    errors = (got - wanted).square().mean(0) / wanted.var(0, correction=0)
    same_top = (got.argmax(1) == wanted.argmax(1)).double().mean()
    return float(errors.max().sqrt()), float(same_top), loss_of(logits, fresh)


def row_of(activation, model, old, given, fresh, wanted):
    row = {"activation": activation, "status": "ok", "reason": None}
    try:
        converted = mw.convert(model, activation, given, TOLERANCE, old)
    except mw.ToleranceMissed as missed:
        converted, row = missed.network, row | {"status": "missed", "reason": str(missed)}
    done = converted.conversion
    row |= {"width": done.width, "headroom": done.headroom, "error": done.error}
    row["fresh_error"], row["same_top"], row["loss"] = figures(converted, fresh, wanted)
    swapped = mw.swap(copy.deepcopy(model), activation, old, given[0])
    row["swap_error"], row["swap_same_top"], row["swap_loss"] = figures(swapped, fresh, wanted)
    row |= {"original_loss": loss_of(wanted, fresh), "predictions": wanted[..., 0].numel()}
    return pd.DataFrame([row]).set_index("activation")


def rows_of(name):
    load, old = MODELS[name]
    model, given, fresh = load(name)
    arguments = model, old, given, fresh, logits_of(model, fresh)
    return pd.concat(
        resumed("conversion_sums", f"{name} {each}", partial(row_of, each, *arguments))
        for each in ACTIVATIONS
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = pd.concat({name: rows_of(name) for name in MODELS}, names=["model"])
    finish("conversion_sums", described(rows))
