"""The seconds from opening the published page until it can be used, in Chromium.

The first screen is usable once its answers are on the screen, and the box of names has taken a
typed name and shown it as chosen. The first table and the first chart are then reached by their
links, which runs the two libraries. Each opening has a new browser, and so no cache. The times
include Playwright's own delays. It writes results/page.csv. Run: python scripts/page.py
"""

import shutil
import tempfile
import time
from pathlib import Path

import pandas as pd
from playwright.sync_api import BrowserType, sync_playwright
from publishing import RESULTS, publish

import minwidth as mw

OPENINGS, NAME = 7, "gelu"
SCREEN = {"width": 1280, "height": 900}
#: The second frame starts only after the first has been painted.
PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def opened(chromium: BrowserType, path: Path) -> dict[str, float]:
    """Each moment is counted from the start of the navigation."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    flags = ["--disable-background-networking", "--disable-gpu"]
    with chromium.launch(executable_path=program, args=flags) as browser:
        page, seconds = browser.new_page(offline=True, viewport=SCREEN), {}

        def note(moment: str, selector: str) -> None:
            page.wait_for_selector(selector)
            page.evaluate(PAINTED)
            seconds[moment] = time.perf_counter() - start

        start = time.perf_counter()
        page.goto(path.as_uri(), wait_until="commit")
        note("answers shown", "#leads li")
        page.wait_for_selector("body[aria-busy=false]")
        page.fill("#choice input", NAME)
        page.keyboard.press("Enter")
        note("first screen usable", f'.chosen [aria-label="Remove {NAME}"]')
        for kind, drawn in (("table", "th"), ("chart", ".main-svg")):
            page.evaluate(f"location.hash = document.querySelector('section:has(.{kind})').id")
            note(f"first {kind} drawn", f".{kind} {drawn}")
        return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = mw.write_report(RESULTS, Path(folder, "report.html"))
        runs = pd.DataFrame(opened(playwright.chromium, path) for _ in range(OPENINGS))
        megabytes = round(path.stat().st_size / 1e6, 1)
    table = runs.agg(["median", "min", "max"]).T.round(2).rename_axis("moment")
    table = table.add_suffix("_seconds").assign(openings=OPENINGS, MB=megabytes)
    publish(table, "page")
    print(table.to_string())
