"""Convert two pretrained ReLU models to every bundled activation.

It writes results/conversions.csv, and resumes from .cases. Run: python scripts/conversions.py
"""

import codecs
import contextlib
import io
import shutil
from functools import partial
from importlib import metadata
from pathlib import Path

import pandas as pd
import torch
from PIL import Image
from publishing import publish

import minwidth as mw

ROOT = Path(__file__).parents[1]
CASES = ROOT / ".cases"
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


def photographs(name, size, count):
    """The classifier, with a batch for each photograph: its middle, and then its corners."""
    import transformers

    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    prepare, batches = transformers.AutoImageProcessor.from_pretrained(name), []
    for (package, folder), files in PHOTOGRAPHS.items():
        for file in files.split():
            path = metadata.distribution(package).locate_file(f"{folder}/{file}")
            crops = _crops(Image.open(path).convert("RGB"), size)[:count]
            batches.append(prepare(crops, do_resize=False, return_tensors="pt"))
    return model, batches


def _crops(photograph, size):
    across, down = photograph.size
    side = min(across, down)
    small = 2 * side // 3
    squares = [((across - side) // 2, (down - side) // 2, side), (0, 0, small)]
    squares += [(across - small, down - small, small), (across - small, 0, small)]
    return [photograph.crop((x, y, x + n, y + n)).resize((size, size)) for x, y, n in squares]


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


def resumed(table, case, make):
    """The rows that `make` gives, which are kept until the whole table is written."""
    file = CASES / table / f"{case.replace('/', '-')}.pickle"
    if not file.exists():
        rows = make()
        file.parent.mkdir(parents=True, exist_ok=True)
        rows.to_pickle(file.with_suffix(".part"))
        file.with_suffix(".part").rename(file)
    return pd.read_pickle(file)


def finish(table, rows):
    """Times are left out, since these runs need no quiet machine."""
    versions = {f"{each}_version": metadata.version(each) for each in ("torch", "transformers")}
    rows = rows.drop(columns="forward_ratio", errors="ignore").assign(**versions)
    publish(rows, table, float_format="%.6g")
    shutil.rmtree(CASES / table)


MODELS = {
    "microsoft/resnet-50": partial(photographs, size=128, count=3),
    "google-t5/t5-small": sentences,
}
#: What the report says that each model's figures rest on.
DATA = {
    "microsoft/resnet-50": "60 crops of 20 photographs, a third of which measure the error",
    "google-t5/t5-small": "the 19 lines of the Zen of Python, a third of which measure the error",
}


def described(rows):
    return rows.assign(
        old="ReLU", tolerance=TOLERANCE, data=rows.index.get_level_values("model").map(DATA)
    )


def converted(name):
    model, batches = MODELS[name](name)
    names = list(mw.activations())
    return pd.concat(
        resumed(
            "conversions",
            f"{name} {first}",
            partial(mw.conversion_table, model, names[first : first + 8], batches, TOLERANCE),
        )
        for first in range(0, len(names), 8)
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = pd.concat({name: converted(name) for name in MODELS}, names=["model"])
    finish("conversions", described(rows))
