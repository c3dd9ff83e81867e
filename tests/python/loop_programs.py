"""Writes random loop nests, for `random_loops.py`."""

import random

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = ["float64"] * 8 + ["float32"] * 3 + ["int64"] * 3 + [*INTEGERS, "bool", "complex128", "complex64", "float16"]
EXTREMES = ["1e308", "-1e308", "math.inf", "math.nan", "-0.0", "1e-320", "2**62", "-2**63", "2**53 + 1", "3e38", "300"]
PRELUDE = """\
import cmath, math
import numpy as np
class Box:
    def __init__(self):
        self.p, self.q, self.v, self.seen, self.next = 0.5, 2, np.arange(3.0), 0, None
    def grow(self, by=1.5):
        self.p += by
        return self.p * self.q
    @property
    def r(self):
        self.seen += 1
        return self.p
def mix(u, v=2, *, w=0.5):
    if u > v:
        return u - v
    return u * w + v
def poke(target, at, value):
    target[at] = value
    return 1 / (value - 2)
def total(items):
    result = 0
    for item in items:
        result += item
        if result > 50:
            break
    return result
def spread(items, by):
    return [item / by for item in items][-1]
def count():
    global calls
    calls += 1
    return calls
def other(u, v=3):
    return u + v
def swap():
    global mix
    mix = other
def numbers(shape, first, scale, dtype):
    return (UNIFORM[first:first + math.prod(shape)].reshape(shape) * scale).astype(dtype)
def start(n, arrays, b_is, w_is_turned, last, errors):
    a, b, long, z, m, w = map(numbers, [(n,), (n,), (2 * n,), (n,), (n, n), (n, n)], *zip(*arrays))
    b, w = {"a": a, "m[0]": m[0], "a[::-1]": a[::-1]}.get(b_is, b), w.T if w_is_turned else w
    a[-1] = last if a.dtype.kind == "f" else 1
    RNG.bit_generator.state = RNG_STATE
    np.random.seed(5)
    np.seterr(**errors)
    keys, items, big = np.arange(n - 1, -1, -1), [0.25 * v for v in range(n)], np.arange(4100.0)
    return a, b, long, z, m, w, a, b, keys, items, big, Box(), [], {0: 1, 1: 2.5, "p": 0.5}, RNG
def finish(log):
    log.append((RNG.random(), np.random.rand()))
calls = 0
"""
# What is too slow to make for each program.
CONSTANTS = """\
import collections
import numpy as np
PAIR = collections.namedtuple("Pair", "u v")(0.25, 3)
UNIFORM, RNG = np.random.RandomState(0).uniform(0, 2, 500), np.random.default_rng(3)
RNG_STATE = RNG.bit_generator.state
"""


class Generator:
    """Writes one program. Those that are `exact` use only what has NumPy's own bits."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.exact = self.chance(0.4)
        self.wildness = self.pick(0, 0, 0.01, 0.05)
        self.array_share = self.pick(0, 0.15, 0.5)
        self.large_share = self.pick(*[0] * 7, 0.5)
        self.dtypes = self.pick(["float64"], ["float64", "int64"], ["float32"], DTYPES, DTYPES)
        self.size = self.pick(2, 3, 4, 7, 19)
        self.counters = []

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def fill(self, *templates, depth=0):
        """Pick a template, of which those that start with `~` are inexact, and write a part for each `{kind}` in it."""
        template = self.pick(*(one for one in templates if not (self.exact and one[0] == "~"))).lstrip("~")
        first, *rest = template.split("{")
        parts = (part.split("}", 1) for part in rest)
        return first + "".join(getattr(self, kind)(depth + 1) + text for kind, text in parts)

    def index(self, depth):
        if self.chance(self.wildness):
            return self.fill("{whole}", "n", "-n - 1", "True", "0.0", "None", depth=depth)
        if self.counters and self.chance(0.7):
            return self.pick("{}", "{}", "{} - 1", "-{}", "({} + 1) % n").format(self.pick(*self.counters))
        return self.fill("0", "1", "-1", "n - 1", "{whole} % n", "keys[0]", depth=depth)

    def whole(self, depth):
        if depth > 2 or self.chance(0.5):
            return self.pick("k", "k", "h", "n", "1", "2", "3", "-7", "keys[1]", *self.counters * 3)
        operators = ["+", "-", "*", "&", "|", "^"]
        return self.fill(
            *(f"({{whole}} {operator} {{whole}})" for operator in operators),
            *(
                "({whole} // 3)",
                "({whole} % 4)",
                "({whole} // ({whole} | 1))",
                "({whole} % ({whole} | 1))",
                "(~{whole})",
            ),
            *(
                "({whole} >> 1)",
                "({whole} << ({whole} & 7))",
                "({whole} ** 2)",
                "abs({whole})",
                "len(items)",
                "count()",
            ),
            *("keys[{index}]", "z[{index}]", "z[{index}]", "int({truth})", "min({whole}, {whole})", "m.shape[1]"),
            *("rng.integers(5)", "np.random.randint(-2, 9)", "np.uint8({whole} & 255)", "divmod({whole}, 5)[1]"),
            depth=depth,
        )

    def real(self, depth):
        if self.chance(self.wildness):
            return f"({self.pick(*EXTREMES, 'None', '0', '1j')})"
        if depth > 3 or self.chance(0.4):
            names = ["x", "y", "s", "x", "y", "s", "0.5", "1.25", "-3.0", "2", "box.p", "items[{index}]", "{whole}"]
            return self.fill(
                *names, *["a[{index}]", "b[{index}]", "m[{index}, {index}]"] * 2, "m[{index}][1]", depth=depth
            )
        if self.chance(self.array_share):
            folds = ["sum", "sum", "max", "min", "mean", "argmax", "prod", "any"]
            return self.fill(
                *(f"{{vector}}.{fold}()" for fold in folds),
                *("np.sum({matrix})", "{matrix}.mean()", "a[:{index}].sum()", "{vector}[{index}]", "max({vector})"),
                *("~({vector} @ {vector})", "~np.dot(a[:k % n], m[:k % n, 0])", "~np.linalg.norm({vector})"),
                *("~np.linalg.det({matrix})", "total({vector})", "sum({vector})", "len(a[{whole}:{whole}])"),
                depth=depth,
            )
        operators = ["+", "-", "*", "+", "-", "*", "/"]
        functions = ["sin", "tanh", "exp", "log1p", "arctan", "cbrt"]
        return self.fill(
            *(f"({{real}} {operator} {{real}})" for operator in operators * 3),
            *(
                "({real} // 1.5)",
                "({real} % {real})",
                "({real} ** 2)",
                "(abs({real}) ** 0.5)",
                "({real} ** 3)",
                "(-{real})",
            ),
            *("abs({real})", "min({real}, {real})", "max({real}, {real}, {real})", "({real} if {truth} else {real})"),
            *("float({real})", "int({real})", "round({real})", "({real} or {real})", "{truth}", "np.float32({real})"),
            *("math.sin({real})", "math.sqrt(abs({real}))", "math.floor({real})", "math.hypot({real}, 1)"),
            *(
                "math.exp(-abs({real}))",
                "math.atan2({real}, {real})",
                "math.log(1 + abs({real}))",
                "np.sqrt(abs({real}))",
            ),
            *("np.abs({real})", "np.floor({real})", "np.sign({real})", "np.maximum({real}, 1)", "round({real}, 2)"),
            *(f"~np.{function}({{real}})" for function in functions),
            *("mix({real})", "mix({real}, w={real})", "mix({real}, {real})", "box.grow()", "box.r", "near({real})"),
            *(
                "poke(b, {index}, {real})",
                "total(items[:3])",
                "total(({real}, {real}))",
                "({real}, {real})[{whole} % 2]",
            ),
            *("rng.random()", "rng.normal({real}, 2)", "np.random.rand()", "np.random.randn()", "rng.uniform(-1, 2)"),
            *(
                "abs({complex})",
                "{complex}.real",
                "{complex}.imag",
                "sum([{real} for _ in range(2)])",
                "sum(v * {real} for v in {vector} if v < 9)",
                "[x + u * v for u in range(n) for v in items][{index}]",
                "spread(items, {real})",
                "table[{whole} % 2]",
            ),
            *(
                *("table['p']", "PAIR.u", "np.random.normal({real}, 2)", "np.random.exponential(2)"),
                *("({whole} ** -2)", "((-2) ** ({whole} % 70))", "({whole} ** ({whole} % 4 - 1))"),
            ),
            depth=depth,
        )

    def complex(self, depth):
        if depth > 3 or self.chance(0.4):
            return self.fill("c", "(0.5 - 1j)", "complex({real}, {real})", "np.complex128({real})", depth=depth)
        return self.fill(
            *("({complex} * {complex})", "({complex} + {real})", "({real} - {complex})", "({real} * {complex})"),
            *("({complex} ** 2)", "~({complex} / {complex})", "{complex}.conjugate()", "cmath.exp({complex})"),
            depth=depth,
        )

    def truth(self, depth):
        relations = [f"({{real}} {relation} {{real}})" for relation in ("<", "<=", ">", "==", "!=")]
        return self.fill(
            *relations,
            *(
                "({whole} % 2 == 0)",
                "({whole} < {whole})",
                "({whole} < {whole} <= {real})",
                "(not {real})",
                "(y is None)",
            ),
            *("({whole} > 1 and {real} < 2)", "({whole} in (1, 2))", "math.isnan({real})", "(kept is row)"),
            *("(box is not box.next)", "(log is items)"),
            depth=depth,
        )

    def vector(self, depth):
        if depth > 3 or self.chance(0.45):
            names = ["a", "b", "a", "b", "row", "kept", "z", "m[{index}]", "m[:, {index}]", "a[::-1]", "long[::2]"]
            return self.fill(*names, "long[1:n + 1]", "m.T[{index}]", "m[{index}, ...]", "np.flip(b)", depth=depth)
        return self.fill(
            *(f"({{vector}} {operator} {{vector}})" for operator in "+-*+-*/"),
            *(
                "({vector} * {real})",
                "({real} - {vector})",
                "({vector} / {real})",
                "({vector} + {whole})",
                "(-{vector})",
            ),
            *("({vector} ** 2)", "abs({vector})", "np.sqrt(abs({vector}))", "({vector} > {real})", "({vector} // 2)"),
            *("np.where({vector} < 1, {vector}, {real})", "np.maximum({vector}, 0.75)", "{vector}.copy()", "a[keys]"),
            *("np.zeros(n)", "np.ones_like({vector})", "np.full(n, {real})", "{vector}.astype(np.float32)", "(z << 1)"),
            *("np.random.randn(n)", "m[{index}, keys]", "{matrix}[keys, {index}]"),
            *(
                "{matrix}.sum(axis=0)",
                "{matrix}.max(1)",
                "np.mean({matrix}, axis=-1)",
                "rng.random(n)",
                "mix(1, 2, w={vector})",
            ),
            *(
                "~np.exp({vector})",
                "~({matrix} @ {vector})",
                "~({vector} @ {matrix})",
                "~np.linalg.solve({matrix}, {vector})",
            ),
            "np.array([" + ", ".join(["{real}"] * min(self.size, 2) + ["1.0"] * (self.size - 2)) + "])",
            depth=depth,
        )

    def matrix(self, depth):
        if depth > 3 or self.chance(0.5):
            return self.pick("m", "m", "w", "m.T", "w[::-1]", "w[:, :]")
        return self.fill(
            *(
                "({matrix} + {matrix})",
                "({matrix} * {vector})",
                "({matrix} - {vector}[:, None])",
                "({real} * {matrix})",
            ),
            *("np.outer({vector}, {vector})", "np.eye(n)", "{matrix}.copy()", "~({matrix} @ {matrix})"),
            *("~np.linalg.inv({matrix} + np.eye(n))", "{matrix}[keys]", "{matrix}[keys - 1, ::-1]"),
            depth=depth,
        )

    def large(self, depth):
        """Return 4,098 numbers that neither warn nor grow much, since a queued operation may warn out of its turn."""
        if depth > 3 or self.chance(0.4):
            return self.pick("big[2:]", "big[:-2]", "big[1:-1]", "big[::-1][2:]", "big[None][0, 2:]", "big[..., :4098]")
        return self.fill(
            *("({large} - {large})", "({large} * 0.5)", "({index} + {large})", "(-{large})", "abs({large})"),
            *(
                "np.minimum({large}, {whole} % 9)",
                "({large} * ({large} > 7))",
                "{large}.copy()",
                "mix(1, 2, w={large})",
            ),
            *("({large} if {truth} else {large})", "({large} + np.sign(keys[:1]))"),
            depth=depth,
        )

    def simple(self):
        if self.chance(self.large_share):
            return self.fill(
                *("big[1:-1] = {large}", "big[2:] += {large}", "big[:-2] -= {large}", "big = big * 0.5 + {index}"),
                *("big += {truth}", "big[{index}] = h % 7", "x = big[{index}] + {large}.max()", "k = len(big) % 7"),
                *("a[:] = big[:n] % 2", "box.v = {large}", "big[:3] = {index}", "y = {large}[{index}]", "{large}"),
                *("big, box.next = big[::-1], {large}", "h += big.shape[0]", "big[{whole} % 9:] = {large}"),
            )
        if self.chance(self.array_share):
            return self.fill(
                *(
                    "row = {vector}",
                    "kept = row",
                    "kept = {vector}",
                    "w = {matrix}",
                    "a[:] = {vector}",
                    "b += {vector}",
                ),
                *("m[{index}] = {vector}", "m[:, {index}] -= {vector}", "a[1:] = a[:-1] * {real}", "row *= {real}"),
                *(
                    "w[1:, :-1] = {real}",
                    "m += {matrix}",
                    "b[:2] = {real}, {real}",
                    "x, y = {vector}[:2]",
                    "a, b = b, a",
                ),
                *(
                    "log.append({vector})",
                    "long[{whole}:{whole}:2] = {real}",
                    "row[{index}] = {real}",
                    "w[...] = {vector}",
                ),
                *(
                    "log.append(m[{whole}:{whole}:-1, {index}])",
                    "box.v = {vector}",
                    "x = box.v[0]",
                    "b.fill({real})",
                    "a[{vector} > 1] = {real}",
                    "b[a < b] *= {real}",
                    "log.append({vector}[{vector} > 0.9])",
                    "a[keys] = {vector}",
                    "b[keys[1:] // 2] += {real}",
                    "m[m > w] = {real}",
                    "a[keys - {whole}] = {real}",
                    "x = a[a > {real}].sum()",
                    "x = float('inf')",
                    *("m[[0, {index}]] = m[[{index}, 0]]", "w[keys // 2] = {vector}", "m[keys, {index}] += {real}"),
                    *("log.append(m[[{index}, -1]])", "m[{index}, {vector} > 1] = {real}"),
                ),
            )
        if self.chance(0.12):
            return self.fill(
                *("log.append(f'%d' % {whole})", "table[{whole} % 2] = {real}", "log.append(str({real}))", "swap()"),
                *(
                    "assert {truth} or n, 'no'",
                    "log.append((lambda: x)())",
                    "x, *_ = items",
                    "log.append(sorted(locals()) and k)",
                ),
                *(
                    "try: x = 1 / {whole}\nexcept ZeroDivisionError: continue",
                    "with np.errstate(all='ignore'): y = {real}",
                ),
                *(
                    "items.append(0.5); items.pop(0)",
                    "if {truth}: np.seterr(over='raise')",
                    "if k > 40: del y",
                    "y = None",
                ),
                *("y = (v for v in items); y = {real}", "table['p'] = {real}", "y = float('nan')", "box.next = box"),
            )
        return self.fill(
            *("x = {real}", "y = {real}", "s += {real}", "x *= {real}", "s = max(s, {real})", "x, y = y, {real}"),
            *("k = {whole}", "h += {whole}", "k = k * 1000003 + {whole}", "z[{index}] = {whole}", "z[{index}] += 1"),
            *(
                "a[{index}] = {real}",
                "b[{index}] += {real}",
                "m[{index}, {index}] = {real}",
                "m[{index}][{index}] -= {real}",
            ),
            *(
                "a[{index}], b[{index}] = {real}, {real}",
                "items[{index}] = {real}",
                "log.append({real})",
                "c = {complex}",
            ),
            *(
                "log.append(({whole}, {truth}))",
                "box.p = {real}",
                "box.q += 1",
                "x = y = {real}",
                "log.append(x := {real})",
            ),
        )

    def loop(self, depth):
        counter, rest = "ijlo"[len(self.counters)], self.pick("x", "y", "_")
        head = self.fill(
            *["for # in range(n):"] * 4,
            *("for # in range(1, n, 2):", "for # in range(n - 1, -1, -1):", "for # in reversed(range({index}, n)):"),
            *(
                "for #, $ in enumerate({vector}):",
                "for #, $ in zip(range(n), items):",
                "for # in keys:",
                "for # in (0, 1):",
            ),
            *(
                "for #, row in enumerate(m):",
                "for #, ($, _) in enumerate(zip(a, reversed(b))):",
                "for # in iter(range(n)):",
            ),
            *("for #, $ in ((0, 1.5), (1, 2)):", "for # in (v for v in range(n)):", "# = -1\nwhile (# := # + 1) < n:"),
        )
        lines = head.replace("#", counter).replace("$", rest).split("\n")
        self.counters.append(counter)
        lines += self.block(depth + 1)
        self.counters.pop()
        return [*lines, "else:", "    h += 1"] if self.chance(0.15) else lines

    def block(self, depth):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            if depth < 3 and self.chance(0.2):
                lines += self.loop(depth)
            elif depth < 3 and self.chance(0.25):
                lines += [f"if {self.truth(1)}:", *self.block(depth + 1)]
                lines += ["else:", *self.block(depth + 1)] if self.chance(0.4) else []
            elif self.chance(0.08):
                lines.append(f"if {self.truth(2)}: {self.pick('break', 'continue', 'continue', self.leaving)}")
            else:
                lines += self.simple().split("\n")
        return ["    " + line for line in lines]

    def nearly_independent(self):
        """Return a nest whose turns are independent, or would be but for one index, variable or alias."""

        def part(depth):
            at = self.pick(*["i"] * 12, "i - 1", "j", "0", "-i")
            if depth < 2 and self.chance(0.7):
                return f"({part(depth + 1)} {self.pick('+', '-', '*', '/')} {part(depth + 1)})"
            return self.pick(
                f"m[{at}, j]", f"m[{at}][j - 1]", f"a[{at}]", "b[j]", "w[j, i]", "x", "j", "(i - 3)", f"m[{at}].sum()"
            )

        def statement():
            at = self.pick(*["i"] * 12, "i - 1", "j", "0")
            targets = [
                f"m[{at}, j] =",
                f"m[{at}][j] +=",
                f"a[{at}] +=",
                f"m[{at}, 1:] =",
                f"w[j, {at}] =",
                f"m[1:][{at}, j] =",
                "y =",
            ]
            return (
                self.pick("", "", f"if {part(1)} > 1: ")
                + f"{self.pick(*targets * 2, 'x =', 's +=', f'row = m[{at}]; y =')} {part(0)}"
            )

        head = self.pick(
            "range(n)", "range(n)", "range(1, n, 2)", "range(n - 1, -1, -1)", "range(-1, n)", "range(n + 1)"
        )
        body = [statement() for _ in range(self.pick(1, 1, 2))] + ["    if i == 2: break"] * self.chance(0.05)
        return [
            f"for i in {head}:",
            "    for j in range(n):",
            *(("        " if one[0] != " " else "") + one for one in body),
        ]

    def array(self, dtypes):
        return self.random.randrange(99), self.pick(1, 1, 5, 100), self.pick(*dtypes)

    def program(self):
        """Return the lines that set the variables up, and those of the loop."""
        self.is_function = self.chance(0.75)
        self.leaving = (
            self.pick("return x", "return", "raise StopIteration") if self.is_function else "raise KeyError(k)"
        )
        numbers = ["0", "0.0", "1.5", "np.float64(0.75)", f"np.{self.pick(*self.dtypes)}(1)"]
        arrays = [self.array(dtypes) for dtypes in (*[self.dtypes] * 3, INTEGERS, *[self.dtypes] * 2)]
        b_is, last = self.pick("a", "m[0]", "a[::-1]", *[""] * 4), self.pick(*["1"] * 5, "inf", "nan")
        errors = self.pick(*[{}] * 6, {"all": "ignore"}, {"over": "raise"}, {"divide": "ignore"}, {"all": "warn"})
        setup = [
            f"n, k, h, c = {self.size}, 1, {self.pick('0', 'np.int32(5)', '2**61')}, 0.5j",
            f"x, y, s = {self.pick(*numbers)}, {self.pick(*numbers)}, {self.pick(*numbers)}",
            "a, b, long, z, m, w, row, kept, keys, items, big, box, log, table, rng = "
            f"start(n, {tuple(arrays)}, {b_is!r}, {self.chance(1 / 3)}, float({last!r}), {errors})",
            f"near = lambda v: v + {self.pick('x', '1', 'n')}",
        ]
        if self.chance(0.15):
            return setup, self.nearly_independent()
        turns = self.pick(5, 5, 5, 12) if self.chance(0.97) or self.size > 4 else 600
        return setup, [f"for turn in range({turns}):", *self.block(1 if turns < 100 else 2)]

    def source(self, setup, loop):
        ending = ["finish(log)"]
        if not self.is_function:
            return "\n".join([*setup, *loop, *ending])
        body = ["global state", *setup, "state = a, m, log, box", *loop, *ending, "return dict(locals())"]
        return "\n".join(["def main():", *("    " + line for line in body), "first = main()", "second = main()"])
