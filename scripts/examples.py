"""Run the manual's examples, for the outputs and the pictures that it shows.

A `text` block gets the output of the block before it: all that Python printed, or what the last
command printed. Run: python scripts/examples.py [PAGE ...]
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib

from minwidth.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
#: A block of code, and the block of text after it if it has one.
EXAMPLE = re.compile(r"^```(\w+)\n(.*?)^```\n(\n```text\n.*?^```\n)?", re.DOTALL | re.MULTILINE)


def output_of(language: str, code: str, names: dict) -> str:
    printed = io.StringIO()
    if named := re.match(r"# (\w+\.(py|toml))\n", code):
        Path(named[1]).write_text(code, encoding="utf-8")
    elif language == "python":
        with contextlib.redirect_stdout(printed):
            exec(code, names)
    elif language == "sh":
        for line in code.splitlines():
            with contextlib.redirect_stdout(printed := io.StringIO()):
                main(shlex.split(line, comments=True)[1:])
    return "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())


def with_outputs(text: str) -> str:
    names = {}

    def run(example: re.Match[str]) -> str:
        language, code, shown = example.groups()
        if language == "bash" or code.startswith("# In a checkout"):
            return example[0]
        lines = output_of(language, code, names)
        return f"```{language}\n{code}```\n" + (f"\n```text\n{lines}```\n" if shown else "")

    return EXAMPLE.sub(run, text)


if __name__ == "__main__":
    matplotlib.rcParams["savefig.dpi"] = 110
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            page.write_text(with_outputs(page.read_text(encoding="utf-8")), encoding="utf-8")
            if (pictures := ROOT / "docs/images" / page.stem).is_dir():
                for picture in Path().glob("*.png"):
                    shutil.copy(picture, pictures)
