"""Run the examples of the tutorial and the README, for their pictures and their printed tables.

Run: python scripts/tutorial.py
"""

import contextlib
import io
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib

ROOT = Path(__file__).resolve().parents[1]
README, TUTORIAL = ROOT / "README.md", ROOT / "docs/tutorial.md"
#: A block of Python, and the block of text after it if it has one.
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(\n```text\n.*?^```\n)?", re.DOTALL | re.MULTILINE)


def with_outputs(text: str) -> str:
    names = {}

    def run(example: re.Match[str]) -> str:
        code, shown = example.groups()
        if code.startswith("# mine.py"):
            Path("mine.py").write_text(code, encoding="utf-8")
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
        lines = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        return f"```python\n{code}```\n" + (f"\n```text\n{lines}```\n" if shown else "")

    return EXAMPLE.sub(run, text)


if __name__ == "__main__":
    matplotlib.rcParams["savefig.dpi"] = 110
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        subprocess.run([Path(sys.executable).with_name("minwidth"), "new", "mine"], check=True)
        with_outputs(TUTORIAL.read_text(encoding="utf-8"))
        for picture in Path().glob("*.png"):
            shutil.copy(picture, ROOT / "docs/images/tutorial")
        README.write_text(with_outputs(README.read_text(encoding="utf-8")), encoding="utf-8")
