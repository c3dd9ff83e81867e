"""A profile's page, in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

from support import run_interpreter, write_files

MARKUP = "</script><!--<script>document.title = 'run'</script><img src=x onerror=\"document.title = 'run'\">&amp;"
PROGRAM = f"""\
x = np.arange(50_000.0)  # {MARKUP}
for _ in range(3):
    y = np.exp(-x) + 1
    np.partition(y, 5)
"""
# It comes after the page's own script, acts as a reader would, and leaves what it saw in an element.
READER = """<script>
const all = (selector) => [...document.querySelectorAll(selector)].map((element) => element.textContent);
const area = canvas.getBoundingClientRect(), seen = { title: document.title, images: all("img").length };
const point = (type, x, y) =>
  canvas.dispatchEvent(new PointerEvent(type, { clientX: area.left + x, clientY: area.top + y, bubbles: true }));
Object.assign(seen, { files: all("h3"), lines: [] });
for (const listing of document.querySelectorAll(".listing"))
  if (listing.textContent.includes("range(3)"))
    seen.lines = [...listing.querySelectorAll("tr")].map((row) => row.textContent);
Object.assign(seen, { kernels: all(".kernel"), calls: all("#fallbacks td") });
[...document.querySelectorAll(".kernel")].find((row) => row.textContent.includes("exp")).click();
Object.assign(seen, { marked: all(".listing .marked .number"), code: all("pre") });

const call = spans.find((span) => span.category === "fallbacks"), y = AXIS + (laneOf(call) + 0.5) * LANE;
const [from, to] = [xOf(call.start), xOf(call.start + call.seconds)];
point("pointerdown", from - 3, y), point("pointermove", to + 3, y), point("pointerup", to + 3, y);
const x = xOf(call.start + call.seconds / 2);
seen.widening = (xOf(call.start + call.seconds) - xOf(call.start)) / (to - from);
seen.colour = [...canvas.getContext("2d").getImageData(x * devicePixelRatio, y * devicePixelRatio, 1, 1).data];
point("pointermove", x, y), (seen.tip = all("#tip:not([hidden])"));
point("pointerdown", x, y), point("pointerup", x, y), (seen.clicked = all(".marked .number"));
byId("whole").click(), (seen.restored = xOf(call.start) === from);
seen.fetched = performance.getEntriesByType("resource").length;
document.body.append(make("output", {}, JSON.stringify(seen)));
</script>"""


def read_in_browser(page, reader=READER):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert browser, "this test needs Chromium"
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={page.parent / 'browser'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    page.write_text(page.read_text().replace("</body>", reader + "</body>"))
    shown = subprocess.run([browser, *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=300)
    seen = re.search("<output>(.*)</output>", shown.stdout)
    assert seen, f"a script on the page failed: {shown.stderr}"
    return json.loads(html.unescape(seen[1]))


def test_the_page_works_and_the_programs_text_stays_text(tmp_path):
    program = tmp_path / "<" / "script><img src=x>.py"
    program.parent.mkdir()
    program.write_text(PROGRAM)
    # A profile in this process would have this file's text too.
    source = f"import ndfuse as np\nwith np.profile('p.html'): exec(compile({PROGRAM!r}, {str(program)!r}, 'exec'))"
    run_interpreter(["-c", source], cwd=tmp_path, NDFUSE_DEVICE="cpu")
    assert not re.search(r"https?:|//\w+\.\w+/|@import|url\(", (tmp_path / "p.html").read_text())

    seen = read_in_browser(tmp_path / "p.html")
    assert (seen["title"], seen["images"], seen["fetched"]) == ("ndfuse profile", 0, 0)
    assert str(program) in seen["files"] and len(seen["lines"]) == 4 and MARKUP in seen["lines"][0]
    assert "ended 3 kernels: numpy.partition fell back to NumPy" in seen["lines"][3]
    assert any(f"ended at {program.name}:4 because" in kernel for kernel in seen["kernels"])
    assert seen["calls"][:3] == ["numpy.partition", f"{program.name}:4", "3"]
    assert "3" in seen["marked"] and "4" not in seen["marked"] and "= exp(" in seen["code"][0]
    assert seen["widening"] > 1 and seen["colour"] == [0xDD, 0x6B, 0x20, 255] and seen["restored"]
    assert "np.partition(y, 5)" in seen["tip"][0] and seen["clicked"] == ["4"]


def test_the_page_of_a_program_with_no_kernel_has_its_lines_and_packages(tmp_path):
    package = "import numpy\ndef work():\n    for _ in range(60):\n        numpy.sin(numpy.ones(500_000))\n"
    write_files(tmp_path, {"site-packages/slow.py": package, "p.py": f"import slow\nslow.work()  # {MARKUP}\n"})
    run_interpreter(["-m", "ndfuse", "--profile=p.html", "p.py"], cwd=tmp_path, PYTHONPATH="site-packages")
    reader = """<script>
    const texts = (selector) => [...document.querySelectorAll(selector)].map((element) => element.textContent);
    const selectors = ["#notes p", "#other tr:nth-child(2) td:first-child", ".listing .ending", "img"];
    document.body.append(make("output", {}, JSON.stringify(selectors.map(texts))));
    </script>"""
    notes, firsts, in_source, images = read_in_browser(tmp_path / "p.html", reader)
    assert "no kernel at all" in notes[0] and notes[1].endswith("--include slow") and images == []
    assert firsts == [f"p.py:2 slow.work()  # {MARKUP}", "slow"] and in_source[-1].endswith(" in slow")
