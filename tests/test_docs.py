"""The manual's examples run, page by page, in an empty folder.

Only an example that says "In a checkout" finds the published results there. A block that starts
with the comment `# NAME.py` or `# NAME.toml` is saved under that name. `sh` blocks are run. `bash`
blocks take too long for that, so their commands are only parsed.
"""

import contextlib
import doctest
import inspect
import re
import runpy
import shlex

import numpy as np
import pytest
import torch

import minwidth as mw
from minwidth.cli.parser import make_parser
from minwidth.runner.schema import COLUMNS
from support import ROOT, script

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = ROOT / "docs/reference.md"
#: The slowest examples train for a few steps only.
SHORTER = {
    '"signals"], problems=3': '"signals"], problems=3, budget=10',
    'setting="residual",': 'setting="residual", budget=10,',
    'setting="all",': 'setting="all", budget=10,',
    '"signals", max_problems=3,': '"signals", max_problems=3, options={"budget": 10},',
}


def anchors(page):
    text = page.read_text(encoding="utf-8")
    headings, names = (re.findall(f"^{mark} (.*)", text, re.MULTILINE) for mark in ("#+", ":::"))
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings] + names


def folder_for(example, empty):
    """The folder to run it in, for a `with` statement."""
    if "In a checkout" not in example:
        return contextlib.chdir(empty)
    if not (checkout := empty / "checkout").exists():
        checkout.mkdir()
        (checkout / "results").symlink_to(ROOT / "results")
    return contextlib.chdir(checkout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, cli, write, tmp_path):
    text, names = page.read_text(encoding="utf-8"), {}
    for slow, quick in SHORTER.items():
        text = text.replace(slow, quick)
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\w+\.(py|toml))\n", code):
            write(named[1], code)
        elif language == "python":
            with folder_for(code, tmp_path):
                exec(code, names)
        assert language != "text" or code, "scripts/examples.py fills in the outputs"
        for line in re.findall(r"^minwidth (.*)", code, re.MULTILINE):
            arguments = shlex.split(line, comments=True)
            make_parser().parse_args(arguments)
            assert language != "sh" or cli(*arguments)[0] == 0, line
    for link, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", text):
        file = page.parent / link if link else page
        assert file.exists(), link
        assert not anchor or anchor in anchors(file), f"{link}#{anchor}"


PUBLIC = [getattr(module, name) for module in (mw, mw.plot) for name in module.__all__]


@pytest.mark.parametrize(
    "item",
    [each for each in PUBLIC if inspect.isfunction(each) or ">>>" in (each.__doc__ or "")],
    ids=lambda item: item.__name__,
)
def test_a_docstring_has_the_arguments_the_result_and_an_example_that_holds(item, tmp_path):
    text = inspect.getdoc(item)
    if inspect.isfunction(item):
        listed = re.findall(r"^    (\w+(?:, \w+)*): ", text, re.MULTILINE)
        assert set(inspect.signature(item).parameters) <= set(", ".join(listed).split(", "))
        assert "Returns:" in text
    names = {"mw": mw, "np": np, "torch": torch}
    example = doctest.DocTestParser().get_doctest(text, names, item.__name__, None, 0)
    with folder_for(text, tmp_path):
        outcome = doctest.DocTestRunner(verbose=False).run(example)
    # The example of `mw.bench` takes a minute, and .ci/installed runs its command instead.
    assert (outcome.attempted or item is mw.bench) and not outcome.failed


def test_every_column_and_public_name_is_documented():
    formats = (ROOT / "docs/formats.md").read_text(encoding="utf-8")
    assert [name for name in COLUMNS if f"`{name}`" not in formats] == []
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in mw.__all__ if f"mw.{name}" not in manual] == []
    assert set(mw.__all__) - {name.split(".")[-1] for name in anchors(REFERENCE)} == set()


def test_the_findings_come_from_the_published_tables():
    findings = script("findings")
    for page in findings["PAGES"]:
        assert findings["refreshed"](page) == page.read_text(encoding="utf-8")


def test_relu_cannot_solve_poissons_equation_as_it_has_no_second_derivative():
    plugin = ROOT / "docs/examples/poisson.py"
    board = mw.score("relu", "tanh", setting="poisson", plugins=plugin, problems=3, budget=150)
    assert board["digits"]["tanh"] > board["digits"]["relu"] + 1


def test_a_studys_recipe_gives_its_lead_again_in_plain_torch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(ROOT / "docs/examples/recipe.py"))
    assert abs(found["lead"] - found["row"]["recipe_delta"]) < 0.2 < found["lead"] / 2
