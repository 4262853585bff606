import importlib
import sys

import pytest

from minwidth.runner import parsing
from minwidth.runner.source_files import SourceFile, source_digest, sources_of


@pytest.mark.parametrize(("files", "follows_edits"), [(3, True), (600, False)])
def test_an_installed_plugin_is_read_and_a_large_library_is_not(
    files, follows_edits, tmp_path, monkeypatch
):
    name = f"package_of_{files}"
    folder = tmp_path / "site-packages" / name
    folder.mkdir(parents=True)
    for k in range(files):
        (folder / f"helper{k}.py").write_text("A = 1")
    (folder / "__init__.py").write_text("from . import helper0")
    monkeypatch.syspath_prepend(folder.parent)
    sources = [SourceFile(str(folder / "__init__.py"), name)]
    before = source_digest(sources)
    (folder / "helper0.py").write_text("A = 2")
    assert (source_digest(sources) != before) == follows_edits


@pytest.fixture
def digest_of(write, tmp_path, monkeypatch):
    """The digest of a plugin's text as a new process would make it, with a cache of its own."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(parsing, "_folder", lambda: tmp_path / "cache")

    def digest_of(text):
        parsing.parsed.cache_clear()
        importlib.invalidate_caches()
        return source_digest([SourceFile(str(write("mine.py", text)), "")])

    return digest_of


class Hostile:
    @staticmethod
    def find_spec(name, *_):
        if name == "forbidden":
            raise RuntimeError("this hook raises")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "oddity",
    [
        "import forbidden",
        "import __main__, lab.absent.module",
        "from .... import far",
        "pattern = '\\d'",
        "total = " + " + ".join(["z"] * 600),
    ],
    ids=lambda text: text[:16],
)
def test_whatever_else_a_plugin_holds_its_helpers_count(digest_of, write, monkeypatch, oddity):
    """`lab/util` has no __init__.py, and `lab` was never imported."""
    monkeypatch.setattr(sys, "meta_path", [Hostile, *sys.meta_path])
    write("lab/__init__.py", ""), write("lab/util/plots.py", "from . import colours")
    found = set()
    for colour in ("red", "blue"):
        write("lab/util/colours.py", f"LINE = {colour!r}")
        found.add(digest_of(f"{oddity}\nimport lab.util.plots"))
    assert len(found) == 2


def test_the_cache_saves_the_parsing_and_changes_no_answer(digest_of, write, tmp_path, monkeypatch):
    write("helper.py", "A = 1")
    first = digest_of("import helper")
    with monkeypatch.context() as patch:
        patch.setattr(parsing, "_parse", None)
        assert digest_of("import helper") == first
    for damage in (lambda b: b[:-1], lambda b: b"", lambda b: b"\xff" + b):
        for entry in (tmp_path / "cache").iterdir():
            entry.write_bytes(damage(entry.read_bytes()))
        assert digest_of("import helper") == first
    monkeypatch.setattr(parsing, "_folder", lambda: tmp_path / "helper.py/cache")
    assert digest_of("import helper") == first != digest_of("import helper; B = 2")


def test_a_librarys_release_counts_for_a_plugin_and_not_for_the_core(digest_of, monkeypatch):
    def digests():
        return source_digest(sources_of("minwidth.methods.builtin")), digest_of("import pandas")

    core, plugin = digests()
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99")
    assert digests()[0] == core and digests()[1] != plugin
