"""What a reader does on the report's page, and what they then see, through Playwright."""

import pandas as pd


def draw_everything(page):
    page.locator("#everything button").dispatch_event("click")
    page.get_by_text("Everything is drawn").wait_for()


def reach(page, section):
    page.locator(section).evaluate("section => section.scrollIntoView()")
    page.wait_for_selector(f"{section}[aria-busy=false]")


def traces(page, section):
    return page.eval_on_selector(f"{section} .figure", "figure => figure.data")


def drawn(page, section):
    return [text[2:] for text in page.locator(f"{section} .legend li").all_text_contents()]


def settle(page):
    """The table library sorts and draws from a timer. A timer that is set later fires after it."""
    page.evaluate("new Promise((done) => setTimeout(done, 50))")


def listed(page, section):
    settle(page)
    return page.locator(f"{section} td:first-child:not(.dt-empty)").all_text_contents()


def choose(page, names):
    page.fill("#choice input", names)
    page.keyboard.press("Enter")


def press(page, section, label):
    page.locator(f'{section} [aria-label="{label}"]').press("Enter")
    settle(page)


def narrow(page, section, title, *words, **fields):
    """Tick words in a column's filter, or fill its fields, such as at_least."""
    press(page, section, f"Filter {title}")
    box = page.locator(".dtcc-dropdown")
    for word in words:
        box.get_by_text(word, exact=True).click()
    for label, text in fields.items():
        box.get_by_label(label.replace("_", " ")).fill(text)
    page.keyboard.press("Escape")
    settle(page)


def download(page, section):
    settle(page)
    with page.expect_download() as saved:
        page.locator(f"{section} .download").press("Enter")
    return pd.read_csv(saved.value.path())
