"""The report in a second browser."""

import json
import shutil
import subprocess
import threading

import pytest

#: Playwright cannot drive Debian's Firefox, so the page drives itself and prints what it shows.
PROBE = """<script>
const tell = (found) => dump(`PROBE ${JSON.stringify(found)}\\n`);
onerror = (message) => tell({ error: message });
onunhandledrejection = ({ reason }) => tell({ error: String(reason) });
const offer = document.querySelector("#everything button");
const onChange = (element, name, act) =>
  new MutationObserver(act).observe(element, { attributeFilter: [name] });
onChange(document.body, "aria-busy", () => offer.click());
onChange(offer, "aria-disabled", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  document.querySelector("#choice input").value = "relu gelu sin";
  document.forms.choice.requestSubmit();
  document.querySelector('#overview [aria-label="Filter signals"]').click();
  const least = document.querySelector(".dtcc-dropdown input");
  least.value = "0";
  least.dispatchEvent(new Event("input", { bubbles: true }));
  tell({
    names: all("#overview td:first-child").map((cell) => cell.textContent).sort(),
    curves: all("#threshold .scatterlayer .trace").length,
    fits: document.documentElement.scrollWidth <= innerWidth,
  });
});
</script>"""


def test_firefox_draws_chooses_and_filters(report, tmp_path):
    program = shutil.which("firefox-esr")
    if program is None:
        pytest.skip("needs firefox-esr on the PATH")
    probed = tmp_path / "probed.html"
    probed.write_bytes(report.read_bytes() + PROBE.encode())
    preferences = ["browser.dom.window.dump.enabled", "network.dns.disabled"]
    (tmp_path / "user.js").write_text("".join(f'user_pref("{p}", true);\n' for p in preferences))
    command = [program, "--headless", "--offline", "--no-remote", "--profile", tmp_path, probed]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as firefox:
        deadline = threading.Timer(120, firefox.kill)
        deadline.start()
        try:
            line = next(line for line in firefox.stdout if line.startswith("PROBE "))
        finally:
            deadline.cancel()
            firefox.terminate()
    # The threshold has relu, gelu and the floor.
    assert json.loads(line[6:]) == {"names": ["gelu", "sin"], "curves": 3, "fits": True}
