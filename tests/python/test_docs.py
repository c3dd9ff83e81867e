"""The manual: its links lead somewhere, its tutorial runs, and type checkers and editors understand its Python."""

import re
import subprocess
import sys
from pathlib import Path

import jedi
import pytest

import ndfuse
from support import bare_environment, run_interpreter

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"

# Each line with `ignore` must be an error, or the checkers report the comment.
SUBMODULES = """
import ndfuse as np
import ndfuse.fft
import ndfuse.linalg as linalg
from ndfuse import array_api, interop
from ndfuse.random import DevicePhilox, default_rng
from ndfuse.typing import ArrayLike, NDArray


def spectrum(signal: ArrayLike) -> NDArray[np.float64]:
    return np.abs(ndfuse.fft.rfft(signal))


noise = interop.to_device(default_rng(DevicePhilox(1)).normal(size=64), "cpu")
print(linalg.norm(spectrum(noise)), np.linalg.inv(np.eye(2)), np.random.DevicePhilox(2), np.pi, np.__version__)
print(array_api.sort(noise, descending=True), np.lib.stride_tricks.sliding_window_view(noise, 3))
np.zeroes(3)  # type: ignore[attr-defined]
linalg.invert(noise)  # type: ignore[attr-defined]
noise.reshaped(8, 8)  # type: ignore[attr-defined]
"""


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", page.read_text())]
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert len(links) > 100 and not broken


def test_the_tutorials_script_does_what_the_page_says(tmp_path):
    (source,), (verdict, fallback) = blocks(TUTORIAL, "python"), map(str.strip, blocks(TUTORIAL, "text"))
    (tmp_path / "heat.py").write_text(source)
    run = run_interpreter(["-m", "ndfuse", "--compare", "--profile", "heat.py"], cwd=tmp_path)
    assert (run.returncode, len(run.stdout.splitlines()), run.stderr.splitlines()[-1]) == (0, 2, verdict)
    assert re.search(rf"\b200\b.*{fallback}.*heat.py:9", run.stderr), run.stderr

    lines = source.splitlines()
    lines[8:10] = [lines[9], "    " + lines[8]]
    (tmp_path / "heat.py").write_text("\n".join([*lines, "print(np.stats()['fallbacks'], np.stats()['kernels'])"]))
    *printed, counts = run_interpreter(["-m", "ndfuse", "heat.py"], cwd=tmp_path).stdout.splitlines()
    fallbacks, kernels = map(int, counts.split())
    assert (printed, fallbacks) == (run.stdout.splitlines(), 2) and kernels < 200


def test_the_tutorials_cells_run(tmp_path):
    cells = blocks(TUTORIAL, "ipython")
    shell = f"import IPython\nshell = IPython.InteractiveShell.instance()\nfor cell in {cells!r}:"
    run = run_interpreter(["-c", shell + " shell.run_cell(cell).raise_error()"], IPYTHONDIR=str(tmp_path))
    assert (len(cells), run.returncode) == (3, 0), run.stdout + run.stderr
    assert "Wall time" in run.stdout and "0.300" in run.stdout


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """A folder with a module for each users' page, in which a block may use the names of those before it."""
    folder = tmp_path_factory.mktemp("examples")
    for page in PAGES:
        if page.stem != "architecture" and (code := blocks(page, "python")):
            (folder / f"page_{page.stem.replace('-', '_')}.py").write_text("\n".join(code))
    (folder / "submodules.py").write_text(SUBMODULES)
    assert len(list(folder.iterdir())) > 10
    return folder


def check_types(folder, *arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=bare_environment(), capture_output=True, text=True)


def test_mypy_accepts_the_examples(examples):
    # The other libraries' own types are not under test, and take long to read.
    others = "[mypy-mpi4py.*,pyopencl.*]\nfollow_imports = skip\nignore_missing_imports = True"
    (examples / "mypy.ini").write_text(f"[mypy]\nstrict = True\ncache_dir = {ROOT / '.mypy_cache/docs'}\n{others}")
    run = check_types(examples, "mypy", ".")
    assert run.returncode == 0, run.stdout + run.stderr


def test_pyright_accepts_the_examples(examples):
    (examples / "pyrightconfig.json").write_text('{"reportUnnecessaryTypeIgnoreComment": "error"}')
    run = check_types(examples, "pyright", "--warnings", "--pythonpath", sys.executable)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("name", ["zeros", "stats", "linalg.norm", "fft.rfft", "random.default_rng", "typing.NDArray"])
def test_an_editor_completes_a_name_without_running_anything(name, tmp_path):
    jedi.settings.cache_directory = str(tmp_path.parent / "jedi")
    project = jedi.Project(tmp_path, added_sys_path=[Path(ndfuse.__file__).parents[1]])
    script = jedi.Script(f"import ndfuse as np\nnp.{name[:-1]}", project=project)
    assert name.rpartition(".")[2] in [completion.name for completion in script.complete()]
