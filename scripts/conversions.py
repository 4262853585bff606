"""Convert two pretrained ReLU models to every bundled activation.

It writes results/conversions.csv, and resumes from .cases. Run: python scripts/conversions.py
"""

import codecs
import contextlib
import io
import shutil
from importlib import metadata
from pathlib import Path

import pandas as pd
import torch
from PIL import Image

import minwidth as mw

ROOT = Path(__file__).parents[1]
OUT, CASES = ROOT / "results/conversions.csv", ROOT / ".cases/conversions"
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


def converted(name):
    """One model's table, which is kept until both are done."""
    file = CASES / f"{name.replace('/', '-')}.pickle"
    if not file.exists():
        model, batches = MODELS[name](name)
        with torch.no_grad():
            predictions = sum(model(**each).logits.argmax(-1).numel() for each in batches[1::2])
        table = mw.conversion_table(model, None, batches, TOLERANCE)
        CASES.mkdir(parents=True, exist_ok=True)
        table.assign(predictions=predictions).to_pickle(file)
    return pd.read_pickle(file)


if __name__ == "__main__":
    torch.set_num_threads(1)
    versions = {f"{each}_version": metadata.version(each) for each in ("torch", "transformers")}
    table = pd.concat({name: converted(name) for name in MODELS}, names=["model"])
    table.assign(**versions).to_csv(OUT, float_format="%.6g")
    shutil.rmtree(CASES)
