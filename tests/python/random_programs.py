"""Seeded random programs, run line by line on NumPy and on ndfuse. Prints the statistics as JSON if all agree, and
otherwise the first program that does not, shrunk.

    random_programs.py FIRST_SEED COUNT [MOST_STEPS]
"""

import json
import random
import sys
import warnings

import ndfuse
from program_lines import Pair, failure, shrink

SMALL = [(5,), (33,), (67,), (129,), (9, 9), (17, 3), (16, 16), (3, 34), (40, 33), (4, 17, 3), (5, 4, 3, 6)]
# Around the default threshold, tiles and tasks.
LARGE = [
    (1025,),
    (4001,),
    (4098,),
    (8191,),
    (40_000,),
    (64, 64),
    (66, 65),
    (130, 130),
    (1400, 3),
    (5, 1025),
    (20, 13, 17),
]
COMMON = ["f8", "f8", "f4", "f4", "i8", "i4", "u1", "?"]
RARE = ["f2", "i1", "i2", "u2", "u4", "u8", "c8", "c16"]
ANY_TYPE = ["({} + {})", "({} - {})", "(-{})", "({} == {})", "np.where({} != 0, {}, {})", "np.logical_or({}, {})"]
# NumPy's complex product is contracted on some processors, so it has no one set of bits.
REAL = [
    *["({} * {})", "({} / {})", "({} // {})", "({} % {})", "np.square({})", "abs({})", "np.sqrt({})", "np.floor({})"],
    *["({} < {})", "({} >= {})", "({} ^ {})", "(~{})", "({} << {})", "np.sign({})", "{}.astype('f4')"],
    *["({} + {})", "({} * {})", "({} >> {})", "np.fmod({}, {})", "np.rint({})", "np.roll({}, 1, -1)", "np.isnan({})"],
    # Which of two zeros is the greater differs between NumPy's own loops, so the sign is taken off.
    *["(np.maximum({}, {}) + False)", "(np.minimum({}, {}) + False)"],
]
SCALARS = [
    "2",
    "3",
    "0",
    "1",
    "0.1",
    "-0.0",
    "1.5",
    "np.inf",
    "np.float32(1.5)",
    "np.float32(-2)",
    "np.int8(3)",
    "-1.0",
]
# Writes whose operands may overlap their target in any way.
WRITES = [
    *["{target} += {value}", "{target} -= {value}", "np.copyto({target}, {value})", "np.copyto({target}, {view})"],
    *["np.subtract({value}, {view}, out={target})", "np.add({target}, {value}, out={target}, where={mask})"],
    "np.copyto({target}, {value}, where={mask})",
    "np.cumsum(np.broadcast_to({mask}, {target}.shape), axis={axis}, out={target})",
]


class Program:
    def __init__(self, seed):
        self.rng, self.pair, self.lines, self.names, self.turn = random.Random(seed), Pair(), [], [], 0
        self.shape = self.rng.choice(LARGE if self.rng.random() < 0.3 else SMALL)
        self.dtypes = self.rng.sample(COMMON, 2) + self.rng.sample(RARE, self.rng.random() < 0.4)
        self.forms = ANY_TYPE + (REAL if self.dtypes[-1][0] != "c" else [])

    def run(self, line):
        self.lines.append(line)
        return self.pair.run(line) or not self.lines.pop()

    def moving(self, count):
        """A number below the count, which may be another in each turn of a loop."""
        return (int(self.rng.random() * count) + self.turn * self.rng.choice([0, 1, 1, -1])) % count

    def define(self, expression, name=None):
        name = name or f"v{self.rng.randrange(6)}"
        if self.run(f"{name} = {expression}"):
            self.names = [other for other in self.names if other != name] + [name]

    def noise(self, name=None):
        rng = self.rng
        data = self.moving(1000), self.shape, rng.choice(self.dtypes), rng.choice([0, 0, 0.02, 1]), rng.choice("CCCF")
        self.define(f"np.{'asarray' if rng.random() < 0.05 else 'array'}(noise{data})", name)

    def name(self):
        return self.rng.choice(self.names[-2:] if self.rng.random() < 0.5 else self.names)

    def view(self, shape):
        """An array, or a shifted, strided, reversed or transposed part of one, that broadcasts to the shape."""
        name = self.name()
        extents = self.pair.want[name].shape
        if extents == shape and self.rng.random() < 0.8:
            return name
        if self.rng.random() < 0.1:
            name, extents = f"{name}.T", extents[::-1]
        cuts, flips = [], []
        for extent, wanted in zip(extents, shape, strict=True):
            count = wanted if extent >= wanted else 1
            step = self.rng.choice([1, 2]) if 2 * count <= extent else 1
            first = self.moving(extent - (count - 1) * step)
            cuts.append(f"{first}:{first + (count - 1) * step + 1}" + (":2" if step == 2 else ""))
            flips.append("::-1" if self.rng.random() < 0.1 else ":")
        return f"{name}[{', '.join(cuts)}]" + (f"[{', '.join(flips)}]" if "::-1" in flips else "")

    def expression(self, shape, depth):
        if depth == 0 or self.rng.random() < 0.25:
            return self.view(shape)
        form = self.rng.choice(self.forms)
        operands = [self.expression(shape, depth - 1) for _ in range(form.count("{}"))]
        if len(operands) > 1 and self.rng.random() < 0.3:
            operands[-1] = SCALARS[self.moving(len(SCALARS))]
        return form.format(*operands)

    def step(self):
        rng, inner, half = self.rng, [extent - 2 for extent in self.shape], [extent // 2 for extent in self.shape]
        shape = tuple(rng.choice([self.shape, self.shape, inner, inner, half, self.pair.want[self.name()].shape]))
        value, axis, kind = self.expression(shape, rng.choice([1, 2, 3])), rng.randrange(len(shape)), rng.randrange(28)
        axes = tuple(other for other in range(len(shape)) if other == axis or rng.random() < 0.3)
        if kind < 5:
            self.define(value)
        elif kind < 11:
            target, view, mask = self.view(shape), self.view(shape), f"{self.view(shape)} != 0"
            write = rng.choice(WRITES)
            # NumPy overwrites what it has yet to read if it copies between overlapping vectors of unequal strides.
            target += "[None]" if len(shape) == 1 and "copyto" in write else ""
            self.run(write.format(target=target, value=value, view=view, mask=mask, axis=axis))
        elif kind < 13:
            # Of several complex numbers with a NaN, any may be the greatest.
            fold = rng.choice(
                ["({}.real.max({}) + False)", "({}.real.min({}) + False)", "{}.any({})", "({} != 0).sum({})"]
            )
            self.define(fold.format(value, f"axis={axes}, keepdims=True"))
        elif kind == 13:
            self.define(f"{value}.{rng.choice(['argmax', 'argmin'])}(axis={axis}, keepdims=True)")
        elif kind == 14:
            self.define(f"({value} != 0).cumsum(axis={axis})")
        elif kind < 19:
            self.read(value, shape, axes)
        elif kind == 20 and rng.random() < 0.5:
            self.feed(shape, value)
        elif kind < 21:
            self.use_mask(shape)
        elif kind < 23:
            self.use_indices(shape, axis, value)
        elif kind < 25:
            self.use_export(shape)
        elif kind < 27 and len(self.names) > 2:
            self.delete(self.name())
        else:
            self.noise()

    def delete(self, name):
        self.names.remove(name)
        self.run(f"del {name}")

    def read(self, value, shape, axes):
        function, dtype = self.rng.choice(["exp", "log", "sin", "cos", "tanh"]), self.rng.choice(["f4", "f8"])
        reads = [f"same({value})", f"same({value}[{'-1, ' * len(shape)}])", f"same({self.name()})"]
        reads += [
            f"total({value}.real.astype('{dtype}'), {axes})",
            f"function('{function}', {value}.real.astype('f4'))",
        ]
        self.run(self.rng.choice(reads))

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
            writes = [f"{self.view(shape)} += True", f"{self.view(shape)}[0] = 1", "mask[...] = mask[::-1].copy()"]
            self.run(rng.choice(writes))
        if rng.random() < 0.2:
            self.use_export(shape)
        if rng.random() < 0.3:
            self.run("same(chosen)")
        self.run(rng.choice([f"{target}[mask] += chosen", f"{target}[mask] = chosen != 0", f"{target}[mask] = 1"]))

    def feed(self, shape, value):
        """A mask or indices that are written out where they are used."""
        rng, target, other = self.rng, self.view(shape), self.view(shape)
        mask = f"({self.expression(shape, 1)} {rng.choice(['!= 0', '== 3', '!= 3'])})"
        bins = f"(({value} != 0) + ({other} == 3) * np.{rng.choice(['int8', 'uint16', 'int64'])}(2))"
        whole = f"np.where({other} == 3, 0.1, {value} != 0)"
        lines = [
            *[f"same({value}[{mask}])", f"same(np.extract({mask}, {value}))", f"same(np.argwhere({mask}))"],
            *[f"{target}[{mask}] = {value}[{mask}] != 0", f"{target}[{mask}] += {other}[{mask}] != 0"],
            *[f"np.place({target}, {mask}, {other}[-1] != 0)", f"np.putmask({target}, {mask}, {other}[-1] != 0)"],
            *[f"same(np.bincount({bins}.ravel()))", f"same(np.bincount({bins}.ravel(), {whole}.ravel()))"],
            *[f"same(np.histogram({whole}, 3)[0])", f"same(np.histogram({bins}, 4, (0, 2), weights={whole})[0])"],
            f"np.add.at({target}[{'0, ' * (len(shape) - 1)}:], {bins}.ravel(), ({value} != 0).ravel())",
            f"same({target}.ravel()[-{bins}.astype('i2')])",
        ]
        self.run(rng.choice(lines))

    def use_indices(self, shape, axis, value):
        self.run(f"at = np.array(indices({self.moving(1000)}, {shape[axis]}))")
        key, target = f"[{':, ' * axis}at]", self.view(shape)
        if self.rng.random() < 0.5:
            self.define(f"{value}{key}")
        else:
            self.run(f"{target}{key} {self.rng.choice(['=', '+='])} {value} != 0")

    def use_export(self, shape):
        """NumPy holds an array's memory for a while, and reads or writes it."""
        rng, number = self.rng, self.moving(9)
        if "held" not in self.pair.want or rng.random() < 0.2:
            self.run(f"held = numpy.asarray({self.view(shape)})")
        if rng.random() < 0.15:
            self.define("np.asarray(held)")
        self.run(rng.choice(["same(held)", f"held[::2] = {number}", f"held.flat[-1] = {number}", "del held"]))

    def repeat(self):
        """The same draws in each turn give the same lines, but for what moves. Some turns keep a name."""
        seed, outer = self.rng.random(), self.rng
        for self.turn in range(outer.randint(2, 5)):
            self.rng = random.Random(seed)
            for _ in range(self.rng.randint(1, 3)):
                self.step()
            if len(self.names) > 2 and outer.random() < 0.15:
                self.delete(self.names[-2])
            self.run(f"same({self.name()})")
        self.rng = outer

    def check(self, most_steps):
        for name in ["v0", "v1", "v2"]:
            self.noise(name)
        for _ in range(self.rng.randint(1, most_steps)):
            self.repeat() if self.rng.random() < 0.08 else self.step()
        for name in self.rng.sample(self.names, len(self.names)):
            self.run(f"same({name})" if self.rng.random() < 0.7 else f"del {name}")


def explain(seed, lines, error):
    shrunk = shrink(lines, lambda lines: type(failure(lines)) is type(error))
    return "\n".join([f"seed {seed} fails, and shrinks to this:", *shrunk, repr(failure(shrunk) or error)])


def main(first, count, most_steps=20):
    warnings.simplefilter("ignore")
    lines = 0
    for seed in range(first, first + count):
        program = Program(seed)
        try:
            program.check(most_steps)
        except Exception as error:
            sys.exit(explain(seed, program.lines, error))
        lines += len(program.lines)
    print(json.dumps(ndfuse.stats() | {"programs": count, "lines": lines}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
