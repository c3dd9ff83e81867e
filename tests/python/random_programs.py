"""Seeded random programs, run line by line on NumPy and on ndfuse. Prints the statistics as JSON if all agree.

    random_programs.py FIRST_SEED COUNT

Arithmetic must have NumPy's bits. Float sums and products of matrices may reorder, so they are compared with a sum in
higher precision, and transcendental functions to a few ULP. Such inexact results are read, and never used again.
"""

import json
import random
import sys
import warnings

import numpy

import ndfuse

SHAPES = [(5,), (67,), (2500,), (40_000,), (9, 9), (40, 33), (130, 130), (700, 3), (3, 1100), (20, 6, 17), (5, 4, 3, 6)]
COMMON = ["f8", "f8", "f4", "f4", "i8", "i4", "u1", "?"]
RARE = ["f2", "i1", "i2", "u2", "u4", "u8", "c8", "c16"]
ANY_TYPE = ["({} + {})", "({} - {})", "(-{})", "({} == {})", "np.where({} != 0, {}, {})", "np.logical_or({}, {})"]
# NumPy's complex product is contracted on some processors, so it has no one set of bits.
REAL = [
    *["({} * {})", "({} / {})", "({} // {})", "({} % {})", "np.square({})", "abs({})", "np.sqrt({})", "np.floor({})"],
    *["({} < {})", "({} >= {})", "({} ^ {})", "(~{})", "({} << {})", "np.sign({})", "{}.astype('f4')"],
    # Which of two zeros is the greater differs between NumPy's own loops, so the sign is taken off.
    *["(np.maximum({}, {}) + False)", "(np.minimum({}, {}) + False)"],
]
# For ndfuse and for the driver's library, as the OpenCL specification bounds it.
MOST_ULP = {"cpu": 4, "ndarray": 4}.get(ndfuse.stats()["device"], 16)


class Program:
    def __init__(self, seed):
        self.rng, self.lines, self.names = random.Random(seed), [], []
        self.shape = self.rng.choice(SHAPES)
        self.dtypes = self.rng.sample(COMMON, 2) + self.rng.sample(RARE, self.rng.random() < 0.3)
        self.forms = ANY_TYPE + (REAL if self.dtypes[-1][0] != "c" else [])
        self.want, self.got = {"np": numpy}, {"np": ndfuse}

    def noise(self):
        rng = numpy.random.default_rng(self.rng.getrandbits(32))
        dtype = numpy.dtype(self.rng.choice(self.dtypes))
        values = rng.uniform(-9, 9, self.shape) if dtype.kind in "fc" else rng.integers(-9, 10, self.shape)
        self.want["data"] = self.got["data"] = values.astype(dtype, order=self.rng.choice("CCCF"))
        self.define(f"np.array(data)  # {dtype}{self.shape}")

    def run(self, line):
        """Whether NumPy accepts the line. If it does, ndfuse must."""
        try:
            exec(line, self.want)
        except (TypeError, ValueError, OverflowError, IndexError):
            return False
        self.lines.append(line)
        exec(line, self.got)
        return True

    def define(self, expression):
        name = f"v{len(self.lines)}"
        if self.run(f"{name} = {expression}"):
            self.names.append(name)

    def view(self, shape):
        """An array, or a shifted, strided, reversed or transposed part of one, that broadcasts to the shape."""
        name = self.rng.choice(self.names[-2:] if self.rng.random() < 0.5 else self.names)
        extents = self.want[name].shape
        if extents == shape and self.rng.random() < 0.8:
            return name
        if self.rng.random() < 0.1:
            name, extents = f"{name}.T", extents[::-1]
        cuts, flips = [], []
        for extent, wanted in zip(extents, shape, strict=True):
            count = wanted if extent >= wanted else 1
            step = self.rng.choice([1, 2]) if 2 * count <= extent else 1
            first = self.rng.randint(0, extent - (count - 1) * step - 1)
            cuts.append(f"{first}:{first + (count - 1) * step + 1}:{step}")
            flips.append("::-1" if self.rng.random() < 0.1 else ":")
        return f"{name}[{', '.join(cuts)}]" + (f"[{', '.join(flips)}]" if "::-1" in flips else "")

    def expression(self, shape, depth):
        if depth == 0 or self.rng.random() < 0.2:
            return self.view(shape)
        form = self.rng.choice(self.forms)
        operands = [self.expression(shape, depth - 1) for _ in range(form.count("{}"))]
        if len(operands) > 1 and self.rng.random() < 0.3:
            operands[-1] = self.rng.choice(["2", "3", "0", "0.1", "np.float32(1.5)", "np.int8(3)"])
        return form.format(*operands)

    def step(self):
        rng, inner = self.rng, tuple(extent - 2 for extent in self.shape)
        shape = rng.choice([self.shape, self.shape, inner, self.want[rng.choice(self.names)].shape])
        value, axis, kind = self.expression(shape, 3), rng.randrange(len(shape)), rng.randrange(24)
        axes = tuple(other for other in range(len(shape)) if other == axis or rng.random() < 0.3)
        if kind < 5:
            self.define(value)
        elif kind < 8:
            self.run(f"{self.view(shape)} {rng.choice('+-')}= {value}")
        elif kind < 10:
            # A float that an integer cannot hold converts to no defined value.
            target = self.view(shape)
            exact = eval(target, self.want).dtype.kind in "fcb"
            self.run(f"{target}[...] = {value}" if exact else f"np.subtract({value}, 1, out={target})")
        elif kind < 13:
            fold = rng.choice(["({}.max({}) + False)", "({}.min({}) + False)", "{}.any({})", "({} != 0).sum({})"])
            self.define(fold.format(value, f"axis={axes}, keepdims=True"))
        elif kind == 13:
            self.define(f"{value}.{rng.choice(['argmax', 'argmin'])}(axis={axis}, keepdims=True)")
        elif kind == 14:
            self.define(f"({value} != 0).cumsum(axis={axis})")
        elif kind == 15:
            self.read(rng.choice([value, f"{value}[{', '.join(['-1'] * len(shape))}]"]))
        elif kind == 16:
            self.read_sum(value, axes)
        elif kind == 17:
            self.read_function(rng.choice(["exp", "log", "sin", "cos", "tanh"]), value)
        elif 20 <= kind < 22:
            self.use_mask(shape)
        elif kind >= 22:
            self.use_indices(shape, axis, value)
        elif len(self.names) > 2:
            self.run(f"del {self.names.pop(rng.randrange(len(self.names)))}")
        else:
            self.noise()

    def use_mask(self, shape):
        """Selects, perhaps writes to what was selected from, and then uses the selection."""
        rng, target = self.rng, self.view(shape)
        if not self.run(f"mask = {self.expression(shape, 2)} {rng.choice(['!= 0', '== 3', '!= 3'])}"):
            return
        form = rng.choice(self.forms)
        operands = [f"{self.view(shape)}[mask]" for _ in range(form.count("{}"))]
        if not self.run(f"chosen = {form.format(*operands)}"):
            return
        if rng.random() < 0.3:
            self.run(
                rng.choice([f"{self.view(shape)} *= True", f"{self.view(shape)}[0] = 1", "mask[...] = mask[::-1]"])
            )
        if rng.random() < 0.3:
            self.read("chosen")
        self.run(rng.choice([f"{target}[mask] += chosen", f"{target}[mask] = chosen != 0", f"{target}[mask] = 1"]))

    def use_indices(self, shape, axis, value):
        draw = numpy.random.default_rng(self.rng.getrandbits(32))
        self.want["data"] = self.got["data"] = draw.integers(-shape[axis], shape[axis], shape[axis])
        self.run("indices = np.array(data)")
        key, target = f"[{':, ' * axis}indices]", self.view(shape)
        if self.rng.random() < 0.5:
            self.define(f"{value}{key}")
        else:
            self.run(f"{target}{key} {self.rng.choice(['=', '+='])} {value} != 0")

    def evaluate(self, expression):
        """Both results, of which ndfuse's has NumPy's type and shape, or nothing if NumPy refuses."""
        if not self.run(f"read = {expression}"):
            return None
        got, want = numpy.array(self.got.pop("read")), numpy.array(self.want.pop("read"))
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        return got, want

    def read(self, expression):
        if results := self.evaluate(expression):
            got, want = results
            numpy.testing.assert_array_equal(got, want)
            if want.dtype.kind == "f":
                assert (numpy.signbit(got) == numpy.signbit(want))[want == 0].all(), "a zero has the wrong sign"

    def read_sum(self, value, axes):
        if results := self.evaluate(f"({value}).real.astype('f4').sum(axis={axes})"):
            terms = eval(value, self.want).real.astype("f4").astype("f8")
            scale, exact = abs(terms).sum(axis=axes), terms.sum(axis=axes)
            assert (abs(results[0] - exact) <= 32 * numpy.finfo("f4").eps * scale)[scale < 1e38].all()

    def read_function(self, function, value):
        if results := self.evaluate(f"np.{function}(({value}).real.astype('f4'))"):
            exact = getattr(numpy, function)(eval(value, self.want).real.astype("f4").astype("f8"))
            got, rounded = results[0], exact.astype("f4")
            close = abs(got - exact) <= MOST_ULP * numpy.spacing(abs(rounded)).astype("f8")
            assert (close | (got == rounded) | (numpy.isnan(got) & numpy.isnan(exact))).all()

    def check(self):
        for _ in range(3):
            self.noise()
        for _ in range(self.rng.randint(3, 30)):
            self.step()
        for name in self.rng.sample(self.names, len(self.names)):
            self.read(name) if self.rng.random() < 0.7 else self.run(f"del {name}")


def main(first, count):
    warnings.simplefilter("ignore")
    for seed in range(first, first + count):
        program = Program(seed)
        try:
            program.check()
        except Exception:
            print(f"seed {seed} fails at the last of these lines:", *program.lines, sep="\n", file=sys.stderr)
            raise
    print(json.dumps(ndfuse.stats()))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
