"""Convert two pretrained ReLU models to every bundled activation.

It writes results/conversions.csv, and resumes if it is stopped. Run: python scripts/conversions.py
"""

import codecs
import contextlib
import io
from importlib import metadata
from pathlib import Path

import pandas as pd
import torch
from PIL import Image

import minwidth as mw
from minwidth.files import write_atomically
from minwidth.report.tables.conversions import COLUMNS, conversion_rows

ROOT = Path(__file__).parents[1]
OUT, UNFINISHED = ROOT / "results/conversions.csv", ROOT / ".cases/conversions.csv"
TOLERANCE = 0.001
#: The sample photographs of three packages, whose documentation credits each photographer.
PHOTOGRAPHS = {
    ("scikit-image", "skimage/data"): (
        "astronaut.png brick.png camera.png cell.png chelsea.png clock_motion.png coffee.png "
        "coins.png grass.png gravel.png hubble_deep_field.jpg ihc.png moon.png "
        "motorcycle_left.png page.png retina.jpg rocket.jpg"
    ),
    ("scikit-learn", "sklearn/datasets/images"): "china.jpg flower.jpg",
    ("matplotlib", "matplotlib/mpl-data/sample_data"): "grace_hopper.jpg",
}


def photographs(name):
    """The classifier, with a batch for each photograph."""
    import transformers

    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    prepare = transformers.AutoImageProcessor.from_pretrained(name)
    paths = [
        metadata.distribution(package).locate_file(f"{folder}/{file}")
        for (package, folder), files in PHOTOGRAPHS.items()
        for file in files.split()
    ]
    return model, [prepare(Image.open(path).convert("RGB"), return_tensors="pt") for path in paths]


def sentences(name):
    """The translator, with a batch for each line of the Zen of Python and its own translation."""
    import transformers

    with contextlib.redirect_stdout(io.StringIO()):  # importing it prints it
        import this
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer, batches = transformers.AutoTokenizer.from_pretrained(name), []
    for line in codecs.decode(this.s, "rot13").splitlines()[2:]:
        english = tokenizer(f"translate English to German: {line}", return_tensors="pt")
        german = model.generate(**english, max_new_tokens=64)
        batches.append({**english, "decoder_input_ids": german[:, :-1], "use_cache": False})
    return model, batches


MODELS = {"microsoft/resnet-50": photographs, "google-t5/t5-small": sentences}


def measure():
    rows = pd.read_csv(UNFINISHED).to_dict("records") if UNFINISHED.exists() else []
    versions = {f"{each}_version": metadata.version(each) for each in ("torch", "transformers")}
    for name, load in MODELS.items():
        finished = {row["activation"] for row in rows if row["model"] == name}
        if not (left := [each for key, each in mw.activations().items() if key not in finished]):
            continue
        model, batches = load(name)
        with torch.no_grad():
            predictions = sum(model(**each).logits.argmax(-1).numel() for each in batches[1::2])
        for row in conversion_rows(model, left, batches, TOLERANCE):
            rows.append({"model": name, **row, "predictions": predictions, **versions})
            print(name, row, flush=True)
            write_atomically(UNFINISHED, pd.DataFrame(rows).to_csv(index=False).encode())
    table = pd.DataFrame(rows, columns=["model", "activation", *COLUMNS, "predictions", *versions])
    table.to_csv(OUT, index=False, float_format="%.6g")
    UNFINISHED.unlink()


def markdown():
    """The manual's tables, from the stored rows."""
    parts = []
    for name, rows in pd.read_csv(OUT).groupby("model", sort=False):
        count = rows["predictions"].iloc[0]
        tried = rows[rows["error"].notna()].sort_values(["depth", "gain"], kind="stable")
        cells = [
            {
                "activation": row.activation + ("" if row.status == "ok" else f" ({row.status})"),
                "swap: error": f"{row.swap_error:.2g}",
                "swap: same top": f"{row.swap_same_top * count:.0f}",
                "error": f"{row.error:.2g}",
                "same top": f"{row.same_top * count:.0f}",
                "gain": f"{row.gain:,.0f}",
                "depth": f"{row.depth:.0f}",
                "time": f"{row.forward_ratio:.1f}×",
            }
            for row in tried.itertuples()
        ]
        lines = [cells[0], ["---"] * len(cells[0]), *(cell.values() for cell in cells)]
        parts.append(f"**{name}**, with {count} held-out predictions:")
        parts.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
        for status, others in rows[rows["error"].isna()].groupby("status"):
            parts.append(f"{status.capitalize()}: {', '.join(others['activation'])}.")
    return "\n\n".join(parts)


if __name__ == "__main__":
    torch.set_num_threads(1)
    measure()
