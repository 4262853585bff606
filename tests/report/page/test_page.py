"""The report as its reader uses it. Loading a page is the slow part, so most tests share one."""

import re
import shutil
from importlib.metadata import version
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from scipy import stats

import minwidth as mw
from browsing import choose, download, draw_everything, drawn, listed, narrow, press, reach, traces
from support import ROOT


@pytest.fixture(scope="module")
def tab():
    """An offline tab, and a list of every failed script, dialog and fetch in it."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        flags.append("--disable-gpu")  # a GPU would be emulated, which is slower than none
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        page, trouble = browser.new_page(offline=True), []
        page.set_default_timeout(60_000)
        own = re.compile(r"file:.*\.html|data:|blob:")
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: own.match(request.url) or trouble.append(request.url))
        yield page, trouble
        browser.close()


@pytest.fixture
def show(tab):
    page, trouble = tab
    trouble.clear()

    def show(address, width=1280, whole=True):
        page.set_viewport_size({"width": width, "height": 800})
        if page.url != address:
            page.goto(address)
        page.wait_for_selector("body[aria-busy=false]")
        if whole:
            draw_everything(page)
        return page

    yield show
    assert not trouble


@pytest.fixture
def page(show, report, tab):
    """The shared page, with no choice and no filter. A table may still be sorted."""
    page = tab[0]
    page = show(page.url if page.url.startswith(report.as_uri()) else report.as_uri())
    page.keyboard.press("Escape")
    page.evaluate("""() => {
        document.querySelectorAll(".clear:not([hidden])").forEach((button) => button.click());
        if (location.search) document.forms.choice.reset();
    }""")
    return page


@pytest.fixture(scope="module")
def rows(report):
    return mw.load_results(report.parent).query("problem_set.isna()")


def test_the_first_screen_of_a_phone_names_the_leaders(page):
    page.set_viewport_size({"width": 360, "height": 800})
    page.evaluate("scrollTo(0, 0)")
    assert page.locator("#leads li a").all_text_contents() == ["classify", "narrow", "signals"]
    leaders = page.locator("#leads strong")
    assert (leaders.first.inner_text(), leaders.last.inner_text()) == ("ta.Best", "sin")
    assert leaders.last.bounding_box()["y"] < 780
    assert page.get_by_text("Digits are −log10").first.bounding_box()["y"] < 200
    text = page.inner_text("#leads")
    assert "“ta.” come from the plugin torch-things" in text
    assert "“As typed” means" in text and "“In the standard form” means" in text


def test_the_sections_are_in_order_and_each_method_is_counted_apart(page):
    assert page.locator("h2").all_text_contents()[:9] == [
        "A ladder: does a lead last?",
        "Activations by setting",
        *(f"Scores in the setting {name}" for name in ("classify", "narrow", "signals")),
        "Scores in the setting signals, as typed",
        "Cost in training",
        "Converting a trained model",
        "The threshold: error against width",
    ]
    text = page.inner_text("body")
    assert text.index("if it is within the tolerance") < text.index("24 rows of 8 activations")
    assert "from the proof" in page.inner_text("#method-0")
    assert "Of 4 tasks, 1 were" in text and "had a fixed size" in page.inner_text("#method-1")
    assert all(word in page.inner_text("#problems") for word in ("declares no", "would fit"))
    assert "score" not in download(page, "#problems")["method"].tolist()


def test_the_overview_leads_with_the_leaders_and_sorts_the_best_first(page, report):
    def cells(name):
        line = page.locator("#overview tbody tr", has=page.get_by_text(name, exact=True))
        return line.locator("td")

    board = mw.scoreboard(mw.load_results(report.parent).query("setting == 'narrow'"))
    assert listed(page, "#overview")[:3] == ["ta.Best", board["delta"].idxmax(), "sin"]
    # The leads are 0.25 ± 0.001 on 12 problems, and 0.01 on each side allows for rounding.
    lead = "★ +0.250 better\n[+0.239, +0.261]"
    best = ["ta.Best", "", lead, "", "", "", "3.5", "torch-things"]
    assert cells("ta.Best").all_inner_texts() == best
    assert "A blank cell means" in page.inner_text("#overview")

    press(page, "#overview", "Sort by signals")
    assert listed(page, "#overview")[0] == "sin" and listed(page, "#overview")[3] == "relu"
    press(page, "#overview", "Sort by signals")
    assert listed(page, "#overview")[0] == "relu" and listed(page, "#overview")[3] == "sin"

    relu = [text.partition("\n")[0] for text in cells("relu").all_inner_texts()]
    assert relu[3].endswith("{delta:+.2f} {verdict}".format_map(board.loc["relu"]))
    assert (relu[2], relu[-1]) == ("-0.125 worse", f"minwidth {version('minwidth')}")
    path = cells("relu").locator("path").last.get_attribute("d")
    x, y = np.array(re.findall(r"[ML](\S+) ([\d.]+)", path), float).T
    np.testing.assert_allclose((y[0] - y) / np.ptp(y), np.maximum(2 * x / x[-1] - 1, 0), atol=1e-9)
    choose(page, "relu")
    (trace,) = traces(page, "#overview")
    np.testing.assert_allclose(trace["y"], np.maximum(trace["x"], 0), atol=1e-9)


def test_a_setting_is_filtered_by_its_verdict_and_downloaded_as_numbers(page, rows):
    narrow(page, "#overview", "signals", "better", "worse")
    saved = download(page, "#overview").set_index("activation")
    assert saved["signals"].to_dict() == pytest.approx({"sin": 0.5, "relu": -0.25})
    assert saved["signals verdict"].to_dict() == {"sin": "better", "relu": "worse"}
    assert saved.loc["sin", "signals origins_low"] < saved.loc["sin", "signals delta_low"] < 0.5
    narrow(page, "#overview", "signals", at_most="0")
    assert listed(page, "#overview") == ["relu"]
    page.select_option("#tasks-0 p > select", "emulation gain")
    gains = download(page, "#tasks-0").set_index("activation")
    stored = rows.query("activation == 'gelu' and method == 'constructed' and target == 'runge'")
    wanted = stored.set_index("tolerance")["emulation_gain"][0.1]
    assert gains.loc["gelu", "runge tol=0.1"] == pytest.approx(wanted, rel=1e-12)


def test_filters_agree_with_pandas(page, rows):
    def kept():
        page.locator("#rows .dt-length select").select_option("50")
        return sorted(listed(page, "#rows"))

    for title, words, fields, query in [
        ("activation", ["relu", "gelu"], {}, "activation in ['relu', 'gelu']"),
        ("width", [], {"at_least": "2", "at_most": "3"}, "2 <= width <= 3"),
        ("error", [], {"at_most": "1e-1"}, "error <= 0.1"),
        ("reason", [], {"contains": "Emulation"}, "reason.str.contains('emulation', na=False)"),
    ]:
        narrow(page, "#rows", title, *words, **fields)
        assert kept() == sorted(rows.query(query)["activation"]) != [], query
        page.locator("#rows .clear").press("Enter")
        assert len(kept()) == len(rows)
    narrow(page, "#problems", "targets", contains="forrester")
    narrow(page, "#problems", "status", "unsupported")
    assert "tanh" in listed(page, "#problems")
    assert download(page, "#problems")["targets"].str.contains("forrester").all()


def test_clearing_the_filters_keeps_the_order(page):
    page.locator("#rows").get_by_role("button", name="Sort by activation").press("Enter")
    ordered = listed(page, "#rows")
    narrow(page, "#rows", "activation", "relu")
    page.locator("#rows .clear").press("Enter")
    assert listed(page, "#rows") == ordered == sorted(ordered)


def test_a_bound_that_is_no_number_is_named_and_hides_nothing(page, rows):
    status = page.locator("#rows .controls [role=status]")
    for text in ("2,3", "small"):
        narrow(page, "#rows", "width", at_least=text)
        assert f"{len(rows)} of {len(rows)} rows. “{text}” is left out" in status.inner_text()
    narrow(page, "#rows", "width", at_least="3", at_most="2")
    assert "No number is at least 3 and at most 2" in status.inner_text()


def test_names_stay_text_in_the_page_its_filters_and_its_download(page, rows, odd_names):
    assert "</script>, " in page.inner_text("#method-0")
    narrow(page, "#rows", "activation", *odd_names)
    assert page.locator("img").count() == 0
    press(page, "#rows", "Sort by error")
    wanted = rows.query("activation in @odd_names").sort_values("error", kind="stable")
    assert listed(page, "#rows") == wanted["activation"].tolist()
    saved = download(page, "#rows")
    assert saved["activation"].tolist() == wanted["activation"].replace("=1+1", "'=1+1").tolist()
    assert saved["error"].tolist() == pytest.approx(wanted["error"].tolist(), rel=1e-12)
    for name in odd_names:
        choose(page, name)
    assert drawn(page, "#depth") == odd_names


def test_the_keyboard_sorts_filters_and_moves_on(page):
    def focused():
        return page.evaluate("document.activeElement.ariaLabel")

    page.locator("#scores-2 th button").first.press("Space")
    assert listed(page, "#scores-2") == ["gelu", "relu", "sin", "tanh"]
    for key in ("Tab", "Enter", "Tab", "Tab", "Space", "Escape"):
        page.keyboard.press(key)
    assert listed(page, "#scores-2") == ["gelu"] and focused() == "Filter activation"
    page.keyboard.press("Tab")
    assert focused() == "Sort by digits"

    page.locator(".skip").first.focus()
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.id") == "overview"
    assert page.locator("nav a").all_text_contents() == page.locator("h2").all_text_contents()


def test_the_history_leads_with_its_ratios_and_says_what_changed(page):
    assert drawn(page, "#history")[:-1] == ["gelu", "retired"]  # a note follows
    assert "at 5555555, where build (task) took 0.50× as long" in page.inner_text("#history")
    assert re.match(r"20\d\d-\d\d-\d\d", page.locator("#history .xtick").first.text_content())
    choose(page, "gelu")
    (trace,) = traces(page, "#history")
    assert trace["y"] == [100] * 5 + [50] * 3 + [None]
    assert (trace["error_y"]["arrayminus"][0], trace["error_y"]["array"][0]) == (60, 20)


def test_a_run_with_no_ratio_is_named_and_has_a_view_in_seconds_with_its_bars(page):
    assert re.search("have no ratio.*: 2027-01-01.03:24", page.inner_text("#history .legend"))
    page.select_option("#history select", "build (task), on m, in seconds")
    gelu, retired = traces(page, "#history")
    assert gelu["y"] == [1, 2] * 4 + [1] and gelu["x"][-1].startswith("2027-01-01")
    assert gelu["error_y"]["array"][:2] == [1.5, 0.5] and len(set(gelu["x"])) == 9
    assert gelu["error_y"]["arrayminus"][:2] == [0.25, 1.25]
    assert set(retired["error_y"]["array"]) == {None}  # its interval has no ends
    page.select_option("#history select", index=0)


def test_the_conversions_are_those_of_the_file_with_their_model_and_data(page, report):
    wanted = pd.read_csv(report.parents[1] / "conversions.csv")
    saved = download(page, "#conversions")
    pd.testing.assert_frame_equal(saved, wanted, check_dtype=False, check_like=True)
    assert listed(page, "#conversions") == ["gelu", "tanh"]
    assert "Data for tiny: 80 sines." in page.inner_text("#conversions")


def test_the_interval_beside_a_verdict_is_the_one_over_recordings(page):
    # The two recordings' means are 0.5 ± 0.001. With two discoveries among three comparisons,
    # t is 19.1 at one degree of freedom, and 0.01 more allows for rounding.
    choose(page, "sin")
    cells = page.locator("#scores-2 td").all_inner_texts()
    assert cells[4:8] == ["+0.500", "+0.471", "+0.529", "better"]
    assert "+0.500 better\n[+0.471, +0.529]" in page.inner_text("#overview tbody")


def test_a_ladder_has_its_leads_by_rung_from_the_confirming_runs(page):
    (trace,) = traces(page, "#ladder-0")
    leads = np.array([0.5, 0.25, 0.125])
    assert trace["x"] == ["10", "100", "1,000"] and trace["y"] == pytest.approx(leads)
    halves = stats.t.ppf(0.975, 3) * stats.sem([0.02, -0.02] * 2) * leads
    assert trace["error_y"]["array"] == pytest.approx(halves)
    lowest, _, highest = (page.locator("#ladder-0 tbody tr").nth(k).inner_text() for k in range(3))
    # gelu gains 1 nat from ten times the steps, so half a nat is worth 10^0.5.
    assert "better\t3.16 [" in lowest and highest.endswith("fades")
    assert download(page, "#ladder-0")["speedup"][0] == pytest.approx(10**0.5, rel=0.01)


def test_the_order_outlives_the_metric_and_a_bound_stays_with_its_unit(page, rows):
    task = rows.query("method == 'constructed' and target == 'runge' and tolerance == 0.1")
    task = task.query("status == 'ok'").set_index("activation")
    exponent = int(np.log2(task["emulation_gain"]["gelu"]))
    large = sorted(task.index[task["emulation_gain"] >= 2**exponent])
    page.select_option("#tasks-0 p > select", "emulation gain")
    assert f"2^{exponent}" in page.inner_text("#tasks-0 tbody") and len(large) < len(task)
    narrow(page, "#tasks-0", "runge tol=0.1", at_least=f"2^{exponent}")
    press(page, "#tasks-0", "Sort by runge tol=0.1")
    assert sorted(listed(page, "#tasks-0")) == large
    page.select_option("#tasks-0 p > select", "error")
    errors = task["error"][listed(page, "#tasks-0")[: len(task)]]
    assert len(errors) == len(task) and errors.is_monotonic_increasing
    page.select_option("#tasks-0 p > select", "emulation gain")
    assert sorted(listed(page, "#tasks-0")) == large


def test_a_phone_shows_that_no_row_passes(page):
    page.set_viewport_size({"width": 360, "height": 800})
    narrow(page, "#rows", "depth", at_least="2^99")
    expect(page.locator("#rows").get_by_text("No row passes")).to_be_in_viewport(ratio=1)


def test_select_all_follows_the_search_and_filters_outlive_the_metric(page):
    press(page, "#overview", "Filter activation")
    page.get_by_label("Search").fill("FILLER1")
    page.get_by_text("Select all").click()
    assert set(listed(page, "#overview")) == {f"filler{k}" for k in (1, *range(10, 20))}
    page.keyboard.press("Escape")

    narrow(page, "#tasks-0", "activation", "gelu", "tanh", "relu")
    narrow(page, "#tasks-0", "runge tol=0.1", "ok")
    for metric in ("error", "depth"):
        page.select_option("#tasks-0 p > select", metric)
        assert sorted(listed(page, "#tasks-0")) == ["gelu", "relu"]
    assert page.locator("#tasks-0 .dtcc-button_dropdown.dtcc-button_active").count() == 2


def test_the_address_follows_the_section_that_is_read(page):
    page.locator("#leads a").first.click()
    for name in ("costs", "depth"):
        page.evaluate(f"document.getElementById('{name}').scrollIntoView()")
        page.wait_for_url(f"**#{name}")
    page.evaluate("scrollTo(0, 0)")
    page.wait_for_function("!location.hash")


def test_one_choice_drives_everything_and_survives_a_menu(page):
    choose(page, "RELU, gelu leaky")
    assert "named leaky. Did you mean leaky_relu?" in page.inner_text("#choice")
    for menu in page.locator("section p > select").all():
        menu.select_option(index=1)
    assert drawn(page, "#depth") == ["relu", "gelu"]
    assert set(listed(page, "section")) == {"relu", "gelu"}
    assert set(page.locator("#scores-0 .ytick").all_text_contents()) == {"relu", "gelu"}
    page.get_by_label("Remove relu").click()
    assert set(listed(page, "section")) == {"gelu"}
    page.go_back()
    expect(page.locator(".chosen button")).to_have_text(["relu ×", "gelu ×"])
    page.get_by_text("Show all").click()
    assert len(listed(page, "#method-0")) == 8
    assert page.locator("#scores-0 .ytick").count() == 20
    assert "25 of 25 rows" in page.inner_text("#scores-0")


@pytest.mark.parametrize("width", [360, 1280])
def test_nothing_overlaps_or_leaves_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.select_option("#tasks-0 p > select", "error")
    page.wait_for_function(f"document.documentElement.scrollWidth <= {width}")
    assert page.eval_on_selector_all(
        "#tasks-0 td:not(:first-child)", "all => all.every(c => c.scrollWidth <= c.clientWidth)"
    )
    page.eval_on_selector("#tasks-0 table", "table => table.parentNode.scrollLeft = 9999")
    for selector in ("#tasks-0 td", "#depth .legend li"):
        assert 0 <= page.locator(selector).first.bounding_box()["x"] < width / 10
    page.locator("#tasks-0 .dtcc-button_dropdown").last.click()
    box = page.locator(".dtcc-dropdown").bounding_box()
    assert box["x"] >= 0 and box["x"] + box["width"] <= width


def test_a_link_keeps_its_section_and_names_what_it_cannot_find(show, report):
    def top():
        return page.locator("#threshold").bounding_box()["y"]

    page = show(
        f"{report.as_uri()}?activation=relu&activation=GELU&activation=nope#threshold", whole=False
    )
    page.wait_for_selector("#threshold[aria-busy=false]")
    assert "No activation is named nope" in page.inner_text("#choice [role=alert]")
    assert 0 < top() < 200
    choose(page, "tanh")
    assert page.url.endswith("?activation=relu&activation=gelu&activation=tanh#threshold")
    assert 0 < top() < 200
    floor = "exact floor, if monotone: binds relu, tanh"
    assert drawn(page, "#threshold") == ["relu", "gelu", "tanh", floor]
    assert "2" in page.locator("#threshold .xtick").all_text_contents()
    reach(page, "#depth")
    assert "No data here for tanh" in page.inner_text("#depth")


def test_a_section_is_drawn_when_the_keyboard_or_the_printer_needs_it(show, report):
    def focused():
        return page.evaluate(
            "[document.activeElement.closest('section').id, document.activeElement.textContent]"
        )

    page = show(f"{report.as_uri()}?fresh", 360, whole=False)
    assert page.evaluate("typeof Plotly") == "undefined" and page.locator("table").count() == 0
    assert page.inner_text("#costs .loading") == "Loading…"
    choose(page, "gelu")
    page.locator("#conversions .skip").focus()
    page.keyboard.press("Tab")
    reach(page, "#conversions")
    assert focused() == ["conversions", "Download CSV"] and listed(page, "#conversions") == ["gelu"]
    assert page.locator("#rows table").count() == 0

    page.evaluate(
        "() => { print = () => (window.printed = document.querySelectorAll('.loading').length) }"
    )
    page.keyboard.press("Control+p")
    page.wait_for_function("window.printed === 0")


def test_published_and_frozen_rows_make_a_small_page_with_its_ticks_apart(show, tmp_path):
    folders = ["tests/frozen/results-1", "results/leaderboard/narrow", "results/full"]
    history = ROOT / "results/asv"
    path = mw.write_report([ROOT / name for name in folders], tmp_path / "r.html", history)
    page = show(path.as_uri(), 360, whole=False)
    page.keyboard.press("Control+f")  # the browser finds only what is drawn
    page.get_by_text("Everything is drawn").wait_for()
    assert path.stat().st_size < 8e6 and page.locator("[id^=method-]").count() == 4
    assert page.locator("#history option").first.inner_text().startswith("construct (franke")
    assert "exact floor" in page.inner_text("#threshold")
    for chart in ("#depth", "#gain", "#history"):
        boxes = [tick.bounding_box() for tick in page.locator(f"{chart} .xtick").all()]
        assert len(boxes) > 1 and all(a["x"] + a["width"] <= b["x"] for a, b in pairwise(boxes))
    assert page.locator("#scores-0 td").first.bounding_box()["width"] < 180
    for menu in page.locator("section p > select").all():
        menu.select_option(index=menu.locator("option").count() - 1)


def test_a_run_with_no_network_still_has_a_report(show, tmp_path):
    mw.run("tanh", "running_max", methods=["constructed", "trained"], seeds=0, out=tmp_path)
    page = show(mw.write_report(tmp_path).as_uri())
    assert page.inner_text("#problems").count("unsupported") == 3  # the heading, and two rows


def test_a_users_setting_sorts_its_best_first_and_shows_a_diverged_run(show, own_scores):
    page = show(mw.write_report(own_scores[0]).as_uri(), 360)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    cells = page.locator("#overview td:nth-child(3)").all_inner_texts()
    cells = [text.partition("\n")[0] for text in cells]
    assert cells[0] == "★ +0.25 nats better" and cells[-1] == "+0.50 nats undecided, 1 diverged"
    for section, title, unit in (("#scores-0", "loss", "nats"), ("#scores-1", "result", "points")):
        assert listed(page, section) == ["silu", "gelu", "relu", "abs"]
        assert "abs (1 diverged)" in page.locator(f"{section} .ytick").all_text_contents()
        assert page.text_content(f"{section} .xtitle") == f"lead over gelu, in {unit}"
        press(page, section, f"Sort by {title}")
        assert listed(page, section) == ["silu", "gelu", "relu", "abs"]  # it has no mean
    saved = download(page, "#scores-0").set_index("activation")
    assert saved.loc["abs", ["wins", "diverged", "verdict"]].tolist() == [7, 1, "undecided"]
    assert "the loss was nan" in page.inner_text("#problems")
