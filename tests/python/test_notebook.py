"""`%load_ext ndfuse`, in a real kernel."""

from pathlib import Path

import nbclient
import nbformat
import pytest

from support import bare_environment

EXAMPLE = Path(__file__).parents[2] / "examples/notebook.ipynb"


def outputs(notebook, folder):
    """Each code cell's outputs."""
    environment = bare_environment() | {"IPYTHONDIR": str(folder), "JUPYTER_RUNTIME_DIR": str(folder)}
    nbclient.NotebookClient(notebook, kernel_name="python3", timeout=300).execute(cwd=folder, env=environment)
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


def text(cell):
    return "".join(output.get("text") or output.data["text/plain"] for output in cell)


CELLS = {
    "before": "import numpy as np, pandas\nearly = np.arange(6000.0)\n%load_ext ndfuse",
    "counter": "def kernels(): return np.stats()['kernels']",
    "fused": "x = np.arange(6000.0)\nbefore = kernels()\n(x * x + early).sum(), kernels() - before",
    "warning": "z = np.sqrt(x - 1)",
    "library": "type(x), pandas.DataFrame({'rows': [x]}).rows.map(type)[0], await __import__('asyncio').sleep(0, x[1])",
    "probe": (
        "import resource\n"
        "counts, clock = [], resource.getrusage\n"
        "resource.getrusage = lambda who: counts.append(kernels()) or clock(who)"
    ),
    "time": "pending = np.cos(x)\n%time y = np.sin(x)\n%time np.sin(x) * 2;",
    "timed": "half = len(counts) // 2\ncounts[half - 1] - counts[0], counts[-1] - counts[half]",
    "timeit": "before = kernels()\n%timeit -q -n 5 -r 2 np.sin(x)\nkernels() - before",
    "profile": "%%ndfuse_profile\ntotal = np.sin(x).sum()  # </iframe>",
    "after": "float(total) == float(np.sin(x).sum())",
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in CELLS.values()])
    return dict(zip(CELLS, outputs(notebook, tmp_path_factory.mktemp("notebook")), strict=True))


def test_cells_run_on_ndfuse_though_numpy_was_imported_first(cells):
    assert text(cells["fused"]) == "(np.float64(71999998000.0), 1)"
    assert text(cells["library"]) == "(numpy.ndarray, numpy.ndarray, np.float64(1.0))"


def test_a_cells_warning_ends_with_the_cell(cells):
    assert "RuntimeWarning: invalid value encountered in sqrt" in text(cells["warning"])


def test_timings_enclose_their_own_work_and_no_other(cells):
    assert (text(cells["timed"]), text(cells["timeit"])) == ("(1, 1)", "10")


def test_the_profile_is_shown_in_the_notebook(cells):
    (shown,) = cells["profile"]
    assert shown.data["text/html"].count("</iframe>") == 1 and "np.sin(x).sum()" in shown.data["text/html"]
    assert text(cells["after"]) == "True"


def test_the_example_runs(tmp_path):
    shown = outputs(nbformat.read(EXAMPLE, 4), tmp_path)
    assert any("text/html" in output.get("data", ()) for output in shown[-1])
