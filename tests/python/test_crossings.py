"""Foreign code receives NumPy's own arrays, and a program cannot tell that it is not on NumPy."""

import random
import shutil
import textwrap
from pathlib import Path

import pytest

from support import run_interpreter, write_files

PRELUDE = """\
import numpy as np
import collections, dataclasses, functools, heapq, inspect, operator, pickle, sys, threading, types
import library
x = np.arange(6000.0)
table = library.Table(np.ones(6000))
"""


@pytest.fixture
def run(tmp_path):
    """A function that runs a script beside the library: on `numpy`, under the `runner`, or with `import` changed."""
    (tmp_path / "site-packages").mkdir()
    shutil.copy(Path(__file__).with_name("crossings") / "library.py", tmp_path / "site-packages")

    def run(source, way="runner", **settings):
        source = PRELUDE + textwrap.dedent(source)
        write_files(
            tmp_path, {"script.py": source.replace("numpy as np", "ndfuse as np") if way == "import" else source}
        )
        paths = {"PYTHONPATH": str(tmp_path / "site-packages"), "NDFUSE_CACHE_DIR": str(tmp_path / "cache")}
        child = run_interpreter(
            [*(["-m", "ndfuse"] if way == "runner" else []), "script.py"], cwd=tmp_path, **paths, **settings
        )
        assert child.returncode == 0 and child.stdout, child.stderr
        return child.stdout

    return run


GOING_OUT = """
@dataclasses.dataclass
class State:
    position: object
class Convertible:
    def __array__(self, dtype=None, copy=None):
        return x * 2
Pair = collections.namedtuple("Pair", "a b")
holders = [x, (x, [x + 1])], {"a": {"b": x}}, Pair(x, x), State(x), types.SimpleNamespace(a=x)
for value in (x, x[::2] * 2, x[x > 5], *holders):
    print(library.exact(value), library.exact(value=value), library.exact(*[value]))
print(table[x < 3], table[(np.arange(2),)], (table + x)[0], (x - table)[0], (table < x)[0])
table[0] = table.other = x
table.more: object = x
holder = {"table": table}
holder["table"] += x
print(holder["table"][0], library.call(lambda: x + 1), library.call(lambda a: (a, [a * 2]), x))
print(library.call(lambda: list(row for row in x.reshape(2, -1))), np.asarray(Convertible())[1])
print(list(map(library.exact, [x])), functools.partial(library.exact, x)(), sorted([x], key=library.exact)[0][1])
print(operator.add(table, x)[0], x is None or library.exact(x), eval("library.exact(x)"))
(thread := threading.Thread(target=library.extend, args=[items := [x]])).start(), thread.join()
print(items[1])
"""
IDENTITY = """
items, named = [x, 1], {"x": x}
library.exact(named), library.extend(items[:1]), library.extend(grown := [x])
heapq.heappush(heap := [], (0, x))
print(library.same(x) is x, items[0] is x, named["x"] is x, grown[0] is x, grown[1], heap[0][1] is x, x in grown)
print(table.array is table.array, library.Table(x).array is x, library.same(items) is items)
library.step(lambda argument: print([(argument, 1)] == [(x, 1)], argument in [x], x not in (argument,)), x)
library.freeze(x)
print(x.shape, x.flags.writeable)
"""
DISGUISE = """
from unittest import mock
describe = functools.singledispatch(lambda value: "other")
describe.register(np.ndarray, lambda value: "array")
for value in (x, table.array, np.array(["a"])):
    match value:
        case np.ndarray(shape=shape):
            print(shape, type(value) is np.ndarray, value.__class__, describe(value), {np.ndarray: 1}[type(value)])
print(np.__name__, inspect.isfunction(np.ones), set(map(type, [x])), np.asarray(table.array) is table.array)
print(type(np.random.default_rng()) is np.random.Generator, isinstance(np.add, np.ufunc), sys.modules["numpy"] is np)
with mock.patch("numpy.log", return_value=7):
    print(np.log(x))
print(exec, eval.__name__, pickle.loads(pickle.dumps(compile)) is compile, sorted(globals()))
"""
INVISIBLE = """
import cloudpickle, dis, traceback, warnings
class Base:
    def value(self):
        return 1
class Derived(Base):
    "A docstring."
    __hidden = 2
    def value(self, *rest):
        "Another."
        here = super().value() + self.__hidden
        return here, sorted(locals()), sys._getframe().f_lineno
first, second = (lambda a: a + 1), (lambda a: a * library.same(2))
print(Derived().value(), Derived.__doc__, Derived.value.__doc__, inspect.getsource(Derived.value).count("here"))
print([[one.opname for one in dis.get_instructions(f)] for f in (first, second, Derived.value)])
print([pickle.loads(cloudpickle.dumps(f))(5) for f in (first, second)])
def lines(values):
    total = 0
    for value in values:
        if value > 1:
            continue
        with table:
            total += (value
                      + library.same(1))
    return total
events = []
def trace(frame, event, _):
    events.append((event, frame.f_code.co_name, frame.f_lineno))
    return trace
sys.settrace(trace)
lines([1, 2])
sys.settrace(None)
print(events)
for failing in (lambda: 1 + {}["a"], lambda: x.nothing(), lambda: None(x), lambda: [1] + 3, lambda: library.exact(1)):
    try:
        failing()
    except Exception as error:
        print(traceback.format_exc().replace("ndfuse.", "numpy."))
"""
ORDER = """
address = library.Address(x)
x += 1
print(address.swap(100.0), x[0], address.pointer[1])
def update(array):
    for _ in range(2):
        if array is not None:
            array *= 2
def stop(array):
    array += 1
    raise StopIteration
print(library.step(update, table.array), library.step(lambda array: np.negative(array, out=array), x))
print([float(row[0]) for row in [row * 2 for row in table]])
"""


@pytest.mark.parametrize("source", [GOING_OUT, IDENTITY, DISGUISE, INVISIBLE, ORDER], ids=range(5))
def test_a_script_prints_under_the_runner_what_it_prints_on_numpy(run, source):
    wanted = run(source, "numpy")
    # The second run finds the rewritten code in the cache.
    assert run(source) == run(source) == wanted


def test_a_library_can_tell_that_its_method_is_called_on_a_temporary(run):
    source = """
    import weakref
    def new():
        global last
        last = weakref.ref(made := library.Table(x))
        return made
    print(new().references(x + 1), last(), table.references(x)[0] > 2, [new()][0].references(), last())
    for failing in (lambda: new().references(wrong=1), lambda: new().references(1), lambda: new().references(1 / 0)):
        try:
            failing()
        except Exception as error:
            print(repr(error))
        print(last())
    print(list(map(new().references, [x, x]))[1][1], getattr(new(), 'references')(x), last())
    kept = new().references
    print(kept(x)[1], kept(x)[1], last())
    """
    assert run(source) == run(source, "numpy")


def test_an_array_of_objects_gives_back_the_arrays_that_it_was_made_of(run):
    source = """
    rows = x, x[:3] + 1
    ragged = np.array(rows, dtype=object)
    x += 1
    print(ragged[0] is x, [ragged.item(1)] == [rows[1]], ragged[0][0], library.exact(list(ragged)))
    """
    assert run(source) == run(source, "numpy")


def test_a_call_keeps_no_callee_alive(run):
    source = """
    import gc, weakref
    class Model:
        def __call__(self, value):
            return value
    for wrap in (lambda f: np.frompyfunc(f, 1, 1), np.vectorize, functools.partial, lambda f: f.__call__):
        alive = weakref.ref(model := Model())
        wrap(model)(x[:3])
        del model
        gc.collect()
        print(alive())
    """
    assert run(source) == "None\n" * 4


@pytest.mark.parametrize("source", [GOING_OUT, ORDER], ids=range(2))
def test_a_script_gets_crossings_from_its_import_of_ndfuse(run, source):
    assert run(source, "import") == run(source, "numpy")


@pytest.mark.parametrize("settings", [{"NDFUSE_DEVICE": "ndarray"}, {"NDFUSE_DEVICE": "opencl0:0"}], ids=str)
def test_other_devices_keep_program_order_with_a_library(run, settings):
    source = "kept = library.Table(x)\nx += 1\nkept.scale()\nprint(kept, x[1], library.same(x) is x)"
    assert run(source, **settings) == run(source, "numpy")


def test_a_program_written_for_ndfuse_gives_a_library_its_gpu_array(tmp_path):
    files = {"site-packages/gpus.py": "def device(array): return array.__dlpack_device__()[0]"}
    write_files(tmp_path, files | {"main.py": "import ndfuse, gpus\nprint(int(gpus.device(ndfuse.ones(6000))))"})
    child = run_interpreter(["main.py"], cwd=tmp_path, PYTHONPATH="site-packages", NDFUSE_DEVICE="opencl0:0")
    assert child.stdout == "4\n", child.stderr


def test_a_module_that_imports_ndfuse_for_a_script_gets_crossings_too(tmp_path):
    model = "import ndfuse as np\nimport orders\ndef run(): return orders.kind(np.ones(3))\n"
    main = '"Doc."\nimport sys\nsys.path.append("none")\nimport model\n"text"\nprint(model.run(), __doc__)\n1 / 0\n'
    files = {"main.py": main, "model.py": model}
    write_files(tmp_path, files | {"site-packages/orders.py": "def kind(a): return type(a).__module__"})
    child = run_interpreter(["main.py"], cwd=tmp_path, PYTHONPATH="site-packages")
    assert (child.stdout, child.returncode, child.stderr.count("File ")) == ("numpy Doc.\n", 1, 1)


@pytest.mark.parametrize("first", ["try:\n    print(1)\nfinally:\n    print(2)", "try: print(1)\nfinally: print(2)"])
def test_a_script_that_gets_crossings_runs_once(tmp_path, first):
    write_files(tmp_path, {"main.py": f"from ndfuse import (\n    ones,\n)\n{first}\nraise SystemExit(3)"})
    child = run_interpreter(["main.py"], cwd=tmp_path)
    assert (child.stdout, child.returncode) == ("1\n2\n", 3)


# Changes to memory that the library has, and every way to let the library look at it or change it.
WRITES = [
    "a += 1",
    "a[1:] = a[:-1] - 1",
    "table.array[::2] -= b[::2]",
    "np.negative(a, out=a)",
    "b = (a + b) % 7",
    "kept.append(a * 2)",
    "kept.append(a[a > 3])",
    "change(a)",
]
LOOKS = [
    "seen(table.total)",
    "seen(f'{table}')",
    "seen('%s' % (table,))",
    "seen(str([table]))",
    "seen(-table)",
    "seen(table[3])",
    "seen(100 in table)",
    "seen(1 if table else 0)",
    "seen(table.array[1])",
    "seen(table.array[:3].tolist())",
    "seen(float(np.median(table.array)))",
    "seen(library.step(change, a))",
    "seen(memoryview(table.array)[2])",
    "table.scale()",
    "table.array[5] = 0",
    "one, two = table",
    "for row in table: kept.append(row + 1)",
    "with table: a -= 1",
    "kept.extend([row - 1 for row in table])",
]


@pytest.mark.parametrize("start", ["a = x; table = library.Table(a)", "a = table.array", "a = table.array[::-1]"])
def test_random_programs_keep_their_order_with_a_library(run, start):
    rng, lines = random.Random(start), ["def change(array):\n    array += 2", "seen = print"]
    for number in range(60):
        body = "".join(f"\n        {rng.choice(rng.choice([WRITES, LOOKS]))}" for _ in range(rng.randrange(2, 7)))
        lines += [
            f"def program(x, table, b, kept):\n    {start}\n    for _ in range(2):{body}",
            f"    print({number}, table, b.sum(), [one.sum() for one in kept])",
            "program(np.arange(6000.0) % 5, library.Table(np.ones(6000)), np.ones(6000), [])",
        ]
    assert run("\n".join(lines)) == run("\n".join(lines), "numpy")


@pytest.mark.parametrize(
    "array",
    ["library.Table(x).array", "x, library.Table(x)", "table.array", "np.zeros(6000, [('a', 'f8'), ('b', 'f8')])['b']"],
)
@pytest.mark.parametrize("way", ["runner", "import"])
def test_work_on_an_array_that_a_library_has_is_fused(run, array, way):
    source = f"""
    a, *_ = {array},
    np.flush(), np.pool.used_bytes(), np.random.DevicePhilox
    before = np.stats()
    for _ in range(10):
        a += (2 * a + 1) / (a * a + 1)
    np.flush()
    print(*(np.stats()[name] - before[name] for name in ("kernels", "fallbacks")))
    """
    assert run(source, way) == "1 0\n"


def test_numpy_stays_numpy_beside_ndfuse_and_timeit_finishes_its_work(run):
    source = """
    import numpy, timeit
    before = np.stats()["kernels"]
    print(type(numpy.ones(6000) * 2), type(numpy.ones(6000)[1:]), np.stats()["kernels"] - before)
    timeit.timeit(lambda: np.sin(x), number=3)
    print(np.stats()["kernels"] - before >= 3)
    """
    assert run(source, "import") == "<class 'numpy.ndarray'> <class 'numpy.ndarray'> 0\nTrue\n"


def test_a_later_module_that_uses_numpy_as_its_reference_keeps_it(tmp_path):
    reference = "import numpy\ndef kind(): return type(numpy.ones(6000) * 2).__module__\n"
    write_files(tmp_path, {"main.py": "import ndfuse, os\nimport other\nprint(other.kind())", "other.py": reference})
    assert run_interpreter(["main.py"], cwd=tmp_path).stdout == "numpy\n"


def test_guards_disarm_on_plain_python_and_arm_again_for_a_library(run):
    source = """
    import ndfuse
    ndfuse.configure(compile_loops="off")
    def apply(function, value, is_rare):
        result = function(value)
        return library.exact(value) if is_rare else result
    def armed():
        return [one.armed for one in ndfuse._native.running_code(apply).co_consts if hasattr(one, "armed")]
    for turn in range(4000):
        apply(abs, 1, False)
        states = armed()
    print(states.count(False), apply(len, x, True), apply(library.exact, x, False))
    """
    disarmed, *totals = run(source).split()
    assert int(disarmed) >= 2 and totals == ["17997000.0"] * 2


def test_a_large_container_is_searched_again_once_it_could_have_an_array(run):
    source = """
    items = [()] * 100_000
    for turn in range(3):
        library.same(items)
    items[50_000] = x + 1
    print(library.exact(items))
    """
    assert run(source) == "18003000.0\n"


@pytest.mark.parametrize("handler", ["MemoryError", "Exception"])
def test_a_try_catches_the_memory_error_of_its_own_block(run, handler):
    source = f"""
    def differences(values):
        try:
            return values[:, None] - values
        except {handler}:
            return values[:10, None] - values
    print(differences(x).shape)
    """
    assert run(source, NDFUSE_MEMORY_LIMIT="100MB") == "(10, 6000)\n"


def test_a_cached_script_is_seen_to_change_and_warns_each_time(tmp_path):
    for ending, wanted, warned in [("1", "1", 0), ("2", "2", 0), ("3 is 3", "True", 1), ("3 is 3", "True", 1)]:
        write_files(tmp_path, {"script.py": f"{'#' * 2000}\nprint({ending})"})
        child = run_interpreter(["-m", "ndfuse", "script.py"], cwd=tmp_path, NDFUSE_CACHE_DIR="cache")
        assert (child.stdout.strip(), child.stderr.count("SyntaxWarning")) == (wanted, warned)


def test_the_runner_patches_no_class_statement_and_a_damaged_cache_only_misses(run, tmp_path):
    source = "import builtins\nprint(type(builtins.__build_class__), type(builtins.__import__))\n" + GOING_OUT
    wanted = run(source, "numpy")
    assert run(source) == wanted
    (entry,) = (tmp_path / "cache/programs").glob("*.code")
    for damaged in (entry.read_bytes()[:-9], entry.read_bytes()[:-1] + b"?", b""):
        entry.write_bytes(damaged)
        assert run(source) == wanted
