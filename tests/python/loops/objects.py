"""Hot loops on the program's objects: what they read in place, which are the same, and when they die."""

import collections
import math
import weakref

import numpy as np
from checking import TURNS, assert_all_compiled, check, loops_of, run_checks

Rates = collections.namedtuple("Rates", "birth death")
LIMIT, NOWHERE, MISSING = float("inf"), (-1, -1), float("nan")


class Body:
    def __init__(self, place):
        self.place, self.speed = place, 0.0


class Mortal:
    def __init__(self, deaths):
        self.deaths = deaths

    def __del__(self):
        self.deaths[0] += 1


def busy(values):
    """Repay the steps of a turn."""
    head = values[:3]
    return head.sum() + head.max() + head.min() + head.mean() + head @ head + np.linalg.norm(head - 1) + head.prod()


@check
def parameters_in_a_dictionary_and_a_named_tuple():
    def grow():
        options, rates, size = {"dt": 0.01}, Rates(0.3, 0.1), 1.0
        for _ in range(TURNS):
            size += options["dt"] * size * (rates.birth - rates.death * size)
        return size

    assert_all_compiled(grow)


@check
def a_dictionary_follows_the_attributes_that_it_holds():
    def count(body):
        total, fields = 0.0, body.__dict__
        for i in range(TURNS):
            body.place = busy(values) + i
            total += fields["place"]
        return total

    values = np.zeros(3)
    assert math.isclose(count(Body(0)), TURNS * busy(values) + sum(range(TURNS))) and loops_of(count)[0]["is_compiled"]


@check
def objects_in_a_list_are_told_apart():
    def pull():
        bodies = [Body(i / 7) for i in range(TURNS)]
        first = bodies[TURNS - 9]
        for body in bodies:
            if body is not first:
                gap = body.place - first.place
                body.speed -= gap / (gap * gap + 0.1) ** 1.5 * math.exp(-abs(gap)) + math.sin(gap) * math.cos(gap)
        return [body.speed for body in bodies]

    assert_all_compiled(pull)


@check
def a_sentinel_stays_itself():
    def search(values, out):
        best, where, last = 0.0, (0, 0), 0.0
        for i in range(TURNS):
            best, where, last = min(LIMIT, values[i]), NOWHERE, np.nan
            out.append(LIMIT)
            if i == TURNS - 1:
                return best, where, last

    out = []
    best, where, last = search([math.inf] * TURNS, out)
    assert best is LIMIT and where is NOWHERE and last is np.nan and out[-1] is LIMIT
    assert loops_of(search)[0]["is_compiled"]


@check
def a_nan_is_found_by_its_identity():
    def gather(values):
        marked, first, second = [], [], []
        for value in values:
            marked.append(MISSING if value > 1 else 1.0)
            first.append(value)
            second.append(value)
        return marked.count(MISSING), first == second, len(set(first))

    values = np.zeros(TURNS)
    values[-20:-10], values[-10:] = 2, np.nan
    assert gather(values) == (10, True, 12) and loops_of(gather)[0]["is_compiled"]

    def name_twice(x, log):
        for i in range(TURNS):
            log.append(y := x if i > TURNS // 2 else 0.5 * i)
        return log.count(x), y is x

    assert name_twice(float("nan"), []) == (TURNS - TURNS // 2 - 1, True)


@check
def an_object_dies_in_time():
    def in_variable(deaths, seen):
        for i in range(TURNS):
            _mortal = Mortal(deaths)
            _mortal = None
            seen[i] = deaths[0] + 0 * busy(seen)

    def inside_another(deaths, seen):
        for i in range(TURNS):
            _holder = [Mortal(deaths)]
            _holder = None
            seen[i] = deaths[0] + 0 * busy(seen)

    def in_list(deaths, seen):
        # The first turns show no finalizer.
        items = [None] * (TURNS - 50) + [Mortal(deaths) for _ in range(50)]
        for i in range(TURNS):
            items[i] = 0
            seen[i] = min(i + 1, TURNS - 50) + deaths[0] + 0 * busy(seen)

    def unnamed(deaths, seen):
        for i in range(TURNS):
            Mortal(deaths)
            seen[i] = deaths[0] + 0 * busy(seen)

    def watched(deaths, seen):
        for i in range(TURNS):
            body = Body(0)
            weakref.finalize(body, deaths.__setitem__, 0, i + 1)
            body = None
            seen[i] = deaths[0] + 0 * busy(seen) * busy(seen)

    def abandoned(deaths, seen):
        def numbers():
            try:
                yield 1
            finally:
                deaths[0] += 1

        for i in range(TURNS):
            for _ in numbers():
                break
            seen[i] = deaths[0] + 0 * busy(seen) * busy(seen)

    for function in in_variable, inside_another, in_list, unnamed, watched, abandoned:
        function([0], seen := np.zeros(TURNS))
        assert seen.tolist() == list(range(1, TURNS + 1)) and loops_of(function)[0]["is_compiled"], function


if __name__ == "__main__":
    run_checks()
