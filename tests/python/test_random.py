"""Which generator draws a call's numbers, and how its state behaves."""

import copy
import inspect
import pickle

import numpy
import pytest

import ndfuse as np
from ndfuse._random import NATIVE
from ndfuse.random import DevicePhilox
from support import LARGE, assert_same, fallbacks, is_ours, run_python, works

ARGUMENTS = {"gamma": "2.5, ", "standard_gamma": "2.5, ", "beta": "2, 3, ", "binomial": "9, 0.2, "}
ARGUMENTS |= {"integers": "9, ", "randint": "9, "}
DEVICE = "opencl0:0"
UNSEEDED = [np.random.default_rng, np.random.RandomState]


@pytest.fixture
def on_a_device():
    """Unseeded generators draw natively only away from the host."""
    with np.use(DEVICE):
        yield


def call_of(name, size):
    method = name.rpartition(".")[2]
    return f"{method}({size})" if method in ("rand", "randn") else f"{method}({ARGUMENTS.get(method, '')}size={size})"


def explicit(seed=0):
    return np.random.default_rng(DevicePhilox(seed))


def passes(source, **settings):
    """Run a program in a new process, where the global generator is still unseeded."""
    prelude = "import os, pickle, numpy, ndfuse as np\nN = 5000\nfallbacks = lambda: np.stats()['fallbacks']\n"
    result = run_python(prelude + inspect.cleandoc(source), **{"NDFUSE_DEVICE": DEVICE} | settings)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("name", NATIVE)
def test_seeded_draws_are_numpys_and_others_are_no_fallback(name):
    kind = name.split(".")[1]
    seeded = {"Generator": "r = np.random.default_rng(5)", "RandomState": "r = np.random.RandomState(5)"}
    works(f"{seeded.get(kind, 'r = np.random; r.seed(5)')}; r.{call_of(name, LARGE)}, r.random()", native=False)
    np.random.seed()
    ours = {"Generator": np.random.default_rng(), "RandomState": np.random.RandomState()}.get(kind, np.random)
    theirs = numpy.random.default_rng() if kind == "Generator" else numpy.random
    for size, calls in ((LARGE, 1), (3, 0)):
        np.flush()
        before = np.stats()["library_calls"]
        with fallbacks(0):
            got = eval(f"rng.{call_of(name, size)}", {"rng": ours})
            np.flush()
        want = eval(f"rng.{call_of(name, size)}", {"rng": theirs})
        assert is_ours(got) and (got.shape, got.dtype) == (want.shape, want.dtype)
        assert np.stats()["library_calls"] - before == calls


def test_numpys_philox_keeps_its_stream():
    works(f"np.random.Generator(np.random.Philox(1)).normal(size={LARGE})", native=False)


@pytest.mark.parametrize("make", UNSEEDED)
def test_unseeded_draws_differ(make, on_a_device):
    rng = make()
    draws = [rng.random(LARGE), rng.random(LARGE), make().random(LARGE)]
    assert numpy.unique(numpy.concatenate(draws)).size == 3 * LARGE


@pytest.mark.parametrize("make", [*UNSEEDED, explicit])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_replays(make, duplicate, on_a_device):
    rng = make()
    rng.normal(size=LARGE)
    twin, method = duplicate(rng), duplicate(rng.normal)
    assert type(twin) is type(rng)
    want = numpy.array(rng.normal(size=LARGE))
    assert_same([twin.normal(size=LARGE), method(size=LARGE)], [want, want])


def test_a_state_that_is_seen_or_set_gives_numpys_numbers(on_a_device):
    rng, plain = np.random.default_rng(), numpy.random.default_rng()
    children = rng.spawn(1)
    with fallbacks(0):
        str(rng), repr(rng), rng.random(LARGE), children[0].random(LARGE)
    plain.bit_generator.state = rng.bit_generator.state
    assert_same(rng.random(LARGE), plain.random(LARGE))
    rng = np.random.default_rng()
    child = rng.spawn(1)[0]
    twin = numpy.random.default_rng(rng.bit_generator.seed_seq.entropy).spawn(1)[0]
    assert_same(child.random(LARGE), twin.random(LARGE))
    for change in ("r.seed(3)", "r.set_state(numpy.random.RandomState(3).get_state())", "r.__init__(3)"):
        works(f"r = np.random.RandomState(); r.rand({LARGE}); {change}; r.rand({LARGE})", native=None)
    legacy, plain = np.random.RandomState(), numpy.random.RandomState()
    plain.set_state(legacy.get_state())
    assert_same(legacy.randn(LARGE), plain.randn(LARGE))


def test_logged_entropy_replays_a_run_on_the_host():
    rng = np.random.default_rng()
    child = rng.spawn(1)[0]
    drawn = [rng.normal(size=LARGE), rng.integers(9, size=3), child.random(LARGE)]
    again = numpy.random.default_rng(rng.bit_generator.seed_seq.entropy)
    assert_same(drawn, [again.normal(size=LARGE), again.integers(9, size=3), again.spawn(1)[0].random(LARGE)])
    source = """
        drawn = np.random.rand(N)
        again = numpy.random.MT19937(np.random.get_bit_generator().seed_seq.entropy)
        assert numpy.array_equal(drawn, numpy.random.RandomState(again).rand(N))
    """
    passes(source, NDFUSE_DEVICE="cpu")


def test_entropy_that_cannot_replay_is_refused(on_a_device):
    rng = np.random.default_rng()
    child = rng.spawn(1)[0]
    with fallbacks(0):
        child.random(LARGE)
    for generator in (pickle.loads(pickle.dumps(child)), child, rng):
        sequence = generator.bit_generator.seed_seq
        for ask in ("s.entropy", "s.state", "np.random.default_rng(s)"):
            with pytest.raises(RuntimeError, match="has drawn on a device other than cpu"):
                eval(ask, {"np": np, "s": sequence})
        assert "cannot replay" in repr(sequence)
    assert rng.spawn(1)[0].random() != rng.spawn(1)[0].random()
    source = """
        import pytest
        np.random.rand(N), np.random.rand(N)
        assert fallbacks() == 0
        pytest.raises(RuntimeError, lambda: numpy.random.get_bit_generator().seed_seq.entropy)
    """
    passes(source)


def test_the_explicit_generator_replays_and_spawns_on_the_device():
    rng = explicit(7)
    state = rng.bit_generator.state
    with fallbacks(0):
        first = numpy.array(rng.gamma(2, size=LARGE))
        rng.bit_generator.state = state
        assert_same(rng.gamma(2, size=LARGE), first)
        assert_same(np.random.Generator(DevicePhilox(7)).gamma(2, size=(2, 3)), first[:6].reshape(2, 3))
        assert explicit(7).gamma(2) == first[0]
        children = [numpy.array(child.random(3)) for child in explicit(7).spawn(2) + explicit(7).spawn(1)]
    assert (children[0] == children[2]).all() and (children[0] != children[1]).all()


@pytest.mark.parametrize(
    "change",
    [
        "numpy.random.seed(3)",
        "numpy.random.seed(2**31)",
        "numpy.random.set_state(numpy.random.RandomState(3).get_state())",
    ],
)
def test_a_library_can_seed_the_global_generator(change, on_a_device):
    np.random.seed()
    with fallbacks(0):
        np.random.rand(LARGE)
    works(f"{change}; np.random.rand({LARGE})", native=False)


def test_the_global_generator_from_the_start():
    passes("""
        numpy.random.rand(3 * N)
        state = numpy.random.get_state()
        first = np.random.rand(N), np.random.rand(), numpy.random.rand(N), np.random.randn(N)
        assert fallbacks() == 0
        np.random.seed(1)
        numpy.random.set_state(state)
        second = np.random.rand(N), np.random.rand(), numpy.random.rand(N), np.random.randn(N)
        assert all(numpy.array_equal(*pair) for pair in zip(first, second))

        other = numpy.random.RandomState()
        other.set_state(np.random.get_state())
        assert numpy.array_equal(np.random.rand(N), other.rand(N))
    """)


@pytest.mark.parametrize(
    "change",
    ["seed(3)", "set_state(numpy.random.RandomState(3).get_state())", "set_bit_generator(numpy.random.MT19937(3))"],
)
def test_the_global_generator_may_be_seeded_before_we_look(change):
    passes(f"""
        numpy.random.{change}
        ours = np.random.rand(N)
        numpy.random.{change}
        assert numpy.array_equal(ours, numpy.random.rand(N))
    """)


def test_forked_children_that_reseed_differ():
    printed = passes(
        """
        np.random.rand(100 * N).sum()
        for child in range(2):
            if os.fork() == 0:
                fresh = np.random.default_rng().random(100 * N)[0]
                np.random.seed() if child else numpy.random.seed()
                print(fresh, np.random.rand(100 * N)[0], flush=True)
                os._exit(0)
            os.wait()
        print(np.random.rand(N)[0])
    """,
        NDFUSE_DEVICE="cpu",
    )
    assert len(set(printed.split())) == 5


def test_the_functions_look_like_numpys():
    for name in ("rand", "ranf", "normal", "seed", "get_state"):
        ours, theirs = getattr(np.random, name), getattr(numpy.random, name)
        assert (ours.__name__, ours.__doc__) == (theirs.__name__, theirs.__doc__)
        assert pickle.loads(pickle.dumps(ours)).__name__ == name
    assert inspect.signature(np.random.default_rng().normal) == inspect.signature(numpy.random.default_rng().normal)


CALLS = """
    random(); random(()); random(0); random((2, 0)); random(dtype='f4'); random([2, 3], 'f4'); random(2, 'i4')
    random(-1); random(2.0); random(2, None); random(bad=1); random(2, size=2); random(1, 'f8', None, 1)
    random(out=np.ones(3)); random(3, out=np.ones(4)); random(out=np.ones(6)[::2]); random(out=np.ones(3, 'f4'))
    random(out=np.ones((2, 3), order='F')); random(out=[1.0]); random(out=np.broadcast_to(1.0, 1)); uniform(2, 1)
    uniform(a, 1); uniform(a, a + 1); uniform(a + 1, a); uniform(-1e308, 1e308); uniform(0, np.inf)
    uniform([0, 1], [[2], [3]]); uniform(a, 9, (2, 3)); uniform(a, 9, 4); uniform(a, 9, ()); uniform(np.array(0.5))
    normal(0, -1); normal(0, -0.0); normal(0, a * -0.0); normal(0, a - 2); normal(a, a - 1); normal(1j); normal('a')
    normal(None); normal(np.nan, np.inf, 2); normal(a[:0]); normal(True, np.float32(2)); lognormal(0, -1)
    normal(10**400); exponential(-1); exponential(a); standard_exponential(2, method='inv')
    standard_gamma(a, out=np.ones(3)); standard_gamma(-1); standard_gamma(a, dtype='f4')
    standard_gamma(a, out=np.ones(2)); gamma(); gamma(1, -a); gamma(0); beta(0, 1); beta(a, a - 1); beta(a, 2); beta(1)
    binomial(5, 0.5); binomial(-1, 0.5); binomial(5, 1.5); binomial(a, 0.5); binomial(5, np.nan)
    binomial([1, 2], [[0], [1]]); binomial(5.0, 0.5); binomial(2**60, 0.5); binomial(5, a)
    binomial(np.ones(2, 'u8'), 0.5); poisson(); poisson(-1); poisson(np.nan); poisson(1e19); poisson(1e17)
    poisson(a - 2); integers(5); integers(0); integers(3, 3); integers(3, 3, endpoint=True); integers(5, dtype=int)
    integers(2, dtype=bool); integers(3, size=2, dtype=bool); integers(257, dtype='u1')
    integers(256, size=2, dtype='u1'); integers(-1, 5, 2, 'u4'); integers(2**64, size=2, dtype='u8')
    integers(2**63 + 1); integers(5, dtype='f8'); integers(1.5, 4); integers([3, 4]); integers([1, 5], [2, 6])
    integers([1, 5], [2, 5]); integers([1, 5], 5); integers(2, [[3], [256]], dtype='u1'); integers()
"""


@pytest.mark.parametrize("call", [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")])
def test_results_have_numpys_form_and_errors_are_numpys(call):
    def outcome(module):
        try:
            result = eval(
                f"rng.{call}",
                {"np": module, "rng": module.random.default_rng(DevicePhilox(0)), "a": module.arange(1.0, 4)},
            )
        except Exception as error:
            return type(error), str(error)
        return (result.shape, result.dtype) if isinstance(result, np.ndarray) else type(result)

    assert outcome(np) == outcome(numpy)


def test_array_bounds_of_integers_are_kept():
    low, high = np.array([-128, 0, 126]), np.array([[127], [128]], "u1")
    with fallbacks(0):
        drawn = numpy.array(explicit().integers(low, high, (LARGE, 2, 3), "i1"))
        below_zero = explicit().integers(-2, np.zeros(50, "u1"))
    assert drawn.min(0).tolist() == [[-128, 0, 126]] * 2 and drawn.max(0).tolist() == [[126] * 3, [127] * 3]
    assert set(below_zero.tolist()) == {-2, -1}


@pytest.mark.parametrize("module", [np, numpy])
def test_out_is_written_in_place(module):
    whole = module.zeros((3, LARGE), "f4")
    row = whole[1]
    with fallbacks(0):
        assert explicit().standard_normal(dtype="f4", out=row) is row
    want = numpy.zeros((3, LARGE), "f4")
    want[1] = explicit().standard_normal(LARGE, "f4")
    assert_same(np.array(whole), want)


def test_parameters_are_read_when_the_call_is_made():
    for module in (np, numpy):
        mean = module.zeros(LARGE)
        drawn = explicit().normal(mean, 0)
        mean += 1
        assert not drawn.any()


@pytest.mark.parametrize("make", [*UNSEEDED, explicit])
def test_the_other_methods_work_through_numpy(make):
    rng, values = make(), np.arange(LARGE)
    assert rng.shuffle(values[1:]) is None
    assert values[0] == 0 and (values != np.arange(LARGE)).any()
    assert_same(np.sort(rng.permutation(values)), numpy.arange(LARGE))
    assert set(rng.choice(values[:3], 200).tolist()) == set(values[:3].tolist())
    assert is_ours(rng.chisquare(2, LARGE))
