import re
from pathlib import Path

from support import run_python

HERE = Path(__file__).parent
OFF_HOST = "argpartition convolve correlate median partition percentile quantile unique"


def entries(table):
    rows = [line.strip("| ").split(" | ") for line in table.splitlines() if re.match(r"\| [a-z]", line)]
    return {(kind, name, *cells) for kind, names, *cells in rows for name in re.findall("`(.+?)`", names)}


def test_the_table_in_the_docs_is_true():
    program = f"import runpy; runpy.run_path({str(HERE / 'native_table.py')!r}, run_name='__main__')"
    child = run_python(program, NDFUSE_EAGER_BELOW="0", POCL_EXTRA_BUILD_FLAGS="-cl-opt-disable")
    assert child.returncode == 0, child.stderr
    measured = entries(child.stdout)
    assert len(measured) > 300
    falling_back = {entry[1:] for entry in measured if "no" in entry[2:]}
    assert falling_back == {(name, "no", "no", "yes") for name in OFF_HOST.split()}
    assert entries((HERE.parents[1] / "docs/native.md").read_text()) == measured
