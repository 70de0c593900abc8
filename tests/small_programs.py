"""Small programs, one for each corner of the language, and calls to compare with plain Python."""

import collections
import copy
import enum
import functools
import itertools
import math
import sys

import numpy as np

import kernelkiln as kk

CALLS = {}

X = np.array([3.0, -1.0, 4.0, 1.5, -5.0, 9.0, 2.0])
K = np.array([3, 1, 4, 1, 5, 0, 2])
M = np.arange(20.0).reshape(4, 5) - 7
NONE = np.zeros(0)
TABLE = np.array([10, 20, 30, 40, 50, 60])
STEPS = (-1, 0, 2)
Pair = collections.namedtuple("Pair", "low high")


def program(signature, *calls):
    """Each call is a tuple of arguments, or the only one."""

    def register(function):
        CALLS[function.__name__] = [own if type(own) is tuple else (own,) for own in calls]
        return kk.kernel(signature)(function)

    return register


def outcome(function, arguments):
    """The results or the exception's class, and the arguments afterwards."""
    own = copy.deepcopy(arguments)
    try:
        with np.errstate(all="ignore"):
            result = function(*own)
    except Exception as fault:
        return type(fault).__name__, list(own)
    results = [] if result is None else list(result) if type(result) in (tuple, list) else [result]
    return len(results), [*results, *own]


def assert_alike(function, reference, arguments):
    (ending, got), (wanted_ending, wanted) = (outcome(f, arguments) for f in (function, reference))
    assert ending == wanted_ending, arguments
    for actual, expected in zip(map(np.asarray, got), map(np.asarray, wanted), strict=True):
        assert actual.shape == expected.shape, arguments
        assert actual.dtype == expected.dtype or not expected.ndim
        if expected.dtype.kind in "fc":
            np.testing.assert_allclose(actual, expected, 1e-12, 1e-12, err_msg=str(arguments))
        else:
            np.testing.assert_array_equal(actual, expected, str(arguments))


# Jumps


@program("f64[n], f64", (X, 4.0), (X, 7.0), (NONE, 1.0))
def search_with_else(x, wanted):
    for i in range(len(x)):
        if x[i] == wanted:
            break
    else:
        i = -1
    return i


@program("f64[m, n]", M, -M, M * 0)
def return_from_two_loops(a):
    for i, row in enumerate(a):
        for j, value in enumerate(row):
            if value < 0:
                continue
            if value > 5:
                return i, j
    return -1, -1


@program("i64", 27, 1, 6)
def collatz(n):
    steps = 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1
    return steps


@program("f64[n]", X, -abs(X), abs(X))
def while_with_walrus_and_else(x):
    i = 0
    while (value := x[i]) > 0:
        i += 1
        if i == len(x):
            break
    else:
        return value
    return 100.0


@program("f64[n]", X, X * 0)
def break_in_a_short_loop(x):
    total = 0
    for i in range(4):
        if x[i] < 0:
            break
        total += x[i]
    return total, i


@program("i64", 0, 10, 1000)
def count_without_end(limit):
    for root in itertools.count(1):
        if root * root > limit:
            break
    return root


@program("f64[n]", X, NONE)
def read_after_the_loop(x):
    for value in x:
        last = value * 2
    return last


def first_negative(x):
    for i, value in enumerate(x):
        if value < 0:
            return i
    return None


@program("f64[n]", X, abs(X))
def none_until_found(x):
    best, at = None, first_negative(x)
    for value in x:
        if best is None or value > best:
            best = value
    return best, -1 if at is None else at


@program("f64[n], bool", (X, True), (X, False))
def flag_by_identity(x, flag):
    return -x if flag is True else x


@program("f64[n], bool", (X, False), (X, True))
def return_that_the_build_rules_out(x, flag, is_strict=False):
    for i in range(len(x)):
        if is_strict:
            return -1
        if flag:
            x[i] = 0
    return len(x)


@program("f64[m], f64[n]", (X * 0, -X))
def an_outer_product_has_no_negative_zero(a, b):
    return np.signbit(np.tensordot(a, b, 0))


# Expressions


@program("i64[n], i64", (K, 2), (K, 9), (K, -9), (K, 5))
def short_circuits(k, i):
    is_odd = 0 <= i < len(k) and k[i] % 2 == 1
    return is_odd, not is_odd or i > 3, (i > 6 or k[i % 7]) + 0, i - 2 or 17


@program("i64", -1, 0, 1, 2, 7, 9)
def membership(i):
    return i in STEPS, i not in range(1, 9, 3), i in TABLE // 10, 3 in range(i), i in {7, 9}


@program("i64[n]", K, K + 3)
def constant_tables(k):
    total = 0
    for i in k:
        total += TABLE[i] * STEPS[i % 3] + [0.5, 2][i % 2] + ((1, 2), (3, 4))[i % 2][1]
    return total


@program("f64[n]", X, NONE, np.array([1.0, np.nan, 3.0]))
def folding_built_ins(x):
    positive = sum(value for value in x if value > 0)
    pairs = sum(x[i] * x[j] for i in range(len(x)) for j in range(i))
    return sum(x), positive, pairs, any(v < 0 for v in x), all(x), max(x, key=abs), min(x)


@program("f64[n]", X, NONE)
def listed_in_a_call(x):
    squares = np.array([value**2 for value in x])
    return squares, max([abs(v) for v in x], default=0.0)


@program("i64, i64, i64", (0, 10, 3), (10, 0, -3), (5, 5, 1), (0, 9, -1), (1, 2, 0), (-4, 3, 2))
def any_range(start, stop, step):
    total = 0
    for i in range(start, stop, step):
        total = total * 2 + i
    for i in reversed(range(start, stop, step)):
        total = total * 2 + i
    return total, len(range(start, stop, step))


@program("f64[m], i64[n]", (X, K), (X[:3], K), (X, K[:0]))
def zipped(x, k):
    total = 0.0
    for n, (a, b, c) in enumerate(zip(reversed(x), k, [1, 2, 3, 4, 5], strict=False), start=1):
        total += n * a * b + c
    return total


@program("f64[m, n]", M, M[:, :2].copy())
def unpack_rows(a):
    total = 0.0
    for i, (x, y) in enumerate(a):
        total += i * x * y
    return total


@program("f64[m, n]", M, M[:0])
def every_index(a):
    total = sum(map(math.fabs, a[:, 0]))
    for i, j in np.ndindex(a.shape):
        if a[i, j] > 5:
            break
        a[i, j] += i
    for (i, j), value in np.ndenumerate(a):
        total += value * (i - j)
    for i, j in itertools.product(range(len(a)), range(2)):
        total += a[i, j]
    return total


# Numbers


@program("i64", 5, 20, 0)
def factorial(n):
    product = 1
    for i in range(2, n + 1):
        product *= i
    return product


@program("u8[n]", K.astype(np.uint8))
def hashes(data):
    fnv, state = 0xCBF29CE484222325, 88172645463325252
    for byte in data:
        fnv = (fnv ^ int(byte)) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
        state ^= state << 13 & 0xFFFFFFFFFFFFFFFF
        state ^= state >> 7
    return fnv >> 32, state % 1000


@program("i64", 3, 40)
def congruential(n):
    state = 12345
    for _ in range(n):
        state = (state * 6364136223846793005 + 1) % (2**31 - 1)
    return state


@program("u8[n]", np.uint8([200, 100, 7]), np.uint8([]))
def narrow_sums_and_sentinels(data):
    total, best = 0, -1
    for byte in data:
        if byte > 10:
            total += byte
        if byte > best:
            best = byte
    return total, best, best + 1


@program("i32[n]", K.astype(np.int32), np.int32([]))
def largest_sentinel(k):
    least = sys.maxsize
    for value in k:
        least = min(least, value)
    return least


@program("f64[n]", X)
def integer_becomes_complex(x):
    z, pair = 0, Pair(math.inf, -math.inf)
    for value in x:
        z = z * 0.5j + value
        pair = Pair(min(pair.low, value), max(pair.high, value))
    return z, pair.high - pair.low


@program("f64[n], i64[n]", (X, K), (-abs(X), K), (X, K * 0))
def mean_of_perhaps_nothing(x, k):
    total = count = whole = 0
    for value, weight in zip(x, k, strict=True):
        if value > 0 and weight:
            total += value
            count += 1
            whole += weight
    return np.sqrt(total), math.floor(total), total / count, whole / count


@program("f64[n], i64", (X, 2), (X, 0))
def a_sum_that_starts_in_each_turn(x, turns):
    for turn in range(turns):
        total = 0
        for value in x:
            total += value * turn
    return total


# Arrays


@program("f64[n], f64[n], i64", (X, -X, 3), (X, -X, 2), (X, -X, 0))
def swap_arguments(u, v, steps):
    for _ in range(steps):
        v[1:-1] = (u[:-2] + u[2:]) / 2
        u, v = v, u
    u[0] = 99


@program("f64[m, n], bool", (M, True), (M, False))
def change_a_chosen_view(a, flag):
    line = a[0] if flag else a[:, 1]
    line += 100
    return a.sum(), len(line)


@program("f64[n], bool", (X, True), (X, False))
def change_after_a_choice(x, flag):
    a, b = x * 2, x * 3
    chosen = a if flag else b
    a[0] = -1
    return chosen * 1, a


@program("f64[n]", X, X[:1])
def shrinking(x):
    while len(x) > 1:
        x = x[1:] - x[:-1]
    return x[0]


@program("f64[n], i64", (X, 3), (X, 0))
def growing(x, n):
    for i in range(n):
        x = np.concatenate([x, x[:i] + 1])
    return x


@program("f64[m, n]", M)
def number_becomes_array(a):
    total = 0
    for row in a:
        total = total + row
    return total


@program("i64[n]", K)
def constants_that_change(k):
    counts, both = np.zeros(6, int), np.ones(4) * 2
    half, seen = both[2:], np.zeros(2)
    for i in k:
        counts[i] += 1
        half += 1
        seen[0] += 1
    return counts, both, seen


@program("f64[n], i64, i64", *((X, a, b) for a in (-9, -2, 0, 3, 9) for b in (-8, -1, 0, 4, 12)))
def any_slice(x, a, b):
    return x[a:b].sum(), len(x[a:b:-1]), x[a::2].sum(), x[: b : a or 1] * 1


@program("f64[n], i64", (X, 6), (X, -7), (X, 7), (X, -8))
def stores_before_a_bad_index(x, last):
    for i in range(3):
        x[i] = i
    x[last] = 50
    x[0] = 60


@program("f64[m, n]", M)
def through_a_flat_view(a):
    flat = a.ravel()
    for i in range(1, a.size):
        flat[i] += flat[i - 1]
    a.T[1][2] = 0


@program("f64[n]", X)
def read_before_a_store(x):
    before, view = x * 2, x[::-1]
    for i in range(len(x)):
        x[i] = view[i] + 1
    return before + x


@program("f64[m], f64[n]", (X, X), (X, X[:3]))
def shapes_checked_at_run_time(a, b):
    return a + b


@program("f64[m, n], i64", (M, 1), (M, -2))
def stretch_a_column(a, k):
    return a[:, k : k + 1] + a[0]


@program("f64[..., n]", M, X)
def change_with_leading_axes(x):
    x -= x.mean(-1, keepdims=True)
    x[..., 0] = 0


@program("i64[], i64", (np.array(3), 0), (np.array(3), 2))
def a_state_of_rank_0_stays_an_array(z, turns):
    state = kk.fori_loop(0, turns, lambda i, own: own, z)
    state.ravel()[0] = 8
    return state


# Calls


class Polynomial:
    def __init__(self, *coefficients):
        self.__coefficients = coefficients

    def __call__(self, x):
        if x < 0:
            return 0.0
        return functools.reduce(lambda total, c: total * x + c, self.__coefficients)


class Shifted(Polynomial):
    def __call__(self, x):
        return super().__call__(x - 1) if x != 2 else -1.0


def clamp(x, low, *, high):
    return low if x < low else high if x > high else x


@program("f64[n]", X)
def helpers_of_every_kind(x):
    calls, limited = 0, functools.partial(clamp, high=5.0)

    def counted(value):
        nonlocal calls
        if value > 0:
            calls += 1
        return value

    total = 0.0
    for value in x:
        total += limited(Shifted(1, 2)(counted(value)), 0.5)
    return total, calls


@program("f64[n], f64, f64, f64", (X, 1.0, 2.0, 3.0))
def any_number_of_weights(x, *weights):
    return sum(weight * x**power for power, weight in enumerate(weights))


@program("f64[n]", X)
def long_constant_loops(x):
    total, table = 0.0, []
    for i in range(5000):
        total += x[i % 7]
    for i in range(40):
        table.append(x.sum() * i)
    turn = 0
    while turn < 700:
        x = x * 0.999 + x.mean() / 1000
        turn += 1
    return total, table[-1], x


# What has no value yet, or is None


@program("f64[n]", X, NONE)
def assigned_by_an_earlier_turn(x):
    last = None
    for i, value in enumerate(x):
        if i == 0:
            level = value
        else:
            level += value - last
        x[i], last = level, value * 2


@program("f64[n]", X, abs(X))
def read_before_any_turn_assigns(x):
    for i in range(len(x)):
        if x[i] < 0:
            x[i] = low  # noqa: F821
        elif x[i] > 8:
            low = x[i]  # noqa: F841


def place_below_zero(x):
    return next((i for i, value in enumerate(x) if value < 0), None)


def or_else(value, default):
    return default if value is None else value


@program("f64[n]", X, abs(X))
def none_goes_through_helpers_and_tuples(x):
    newer, older, runs = None, None, 0
    for value in x > 0:
        runs += 1 if value != newer else 0
        newer, older = value, newer
    return or_else(place_below_zero(x), -1), older, runs


@program("f64[n]", X, abs(X))
def none_from_a_call_is_used(x):
    return place_below_zero(x) + 1, x[place_below_zero(x)]


# Tuples, lists and dicts


@program("f64[n]", X)
def tuples_stand_for_arrays(x):
    path = np.zeros((len(x), 2), np.int32)
    for i in range(1, len(x)):
        path[i] = i, np.argmin((x[i - 1], x[i], 2))
    return path, x[:2] * [x[2], 1], np.sqrt([x[0], x[2]]), np.mean([x[0], x[1]])


@program("f64[n]", X, X * 0)
def tuples_are_compared(x):
    best = max((abs(value), -i) for i, value in enumerate(x))
    return *best, x.shape == (7,), (x[0], x[1]) <= (3, -1, 0), (len(x), 1) in [(7, 1)]


def twice(items, x):
    x[0] = 100
    return sum(items) + sum(items)


def bump(x, i):
    x[i] += 1
    return x[i] > 0


@program("f64[n]", X, -abs(X))
def a_list_is_made_at_once(x):
    total = twice([value for value in x], x)  # noqa: C416
    return total, any([bump(x, i) for i in range(len(x))])  # noqa: C419


@program("f64[n]", X, -abs(X))
def lists_of_run_time_length(x):
    places = [i for i in range(len(x)) if x[i] > 0]
    halves = np.array([0.5 if i < len(x) else 0 for i in range(len(x))])
    windows = np.array([x[i : i + 2] for i in range(len(x) - 1)])
    table = np.array([[a * b for a in x] for b in x])
    return places[-1] if places else -1, len(places), 2 in places, halves, windows, table


@program("i64[n]", K % 3, K)
def a_dict_as_a_table(keys):
    return sum({0: 1.5, 2: -1.0, 1: 4.0}[key] for key in keys)


@program("f64[m, n]", M)
def flat_elements(a):
    for i, value in enumerate(a[::-1].flat):
        a.T.flat[-1 - i] = value + a.flat[i]


@program("f64[n]", X, NONE)
def stores_through_a_reshape_and_a_part(x):
    pairs, z = np.ones((len(x), 2)), np.zeros(len(x), complex)
    line = pairs.reshape(-1)
    for i in range(1, len(x)):
        line[2 * i - 1 : 2 * i + 2] = line[2 * i - 2 : 2 * i + 1] + x[i]
        z.real[i] = z.imag[i - 1] + 1
        z.imag[i - 1 : i + 1] += pairs[i]
    return pairs, z


@program("f64[n]", X, NONE)
def folds_and_pairs(x):
    odd = range(1, len(x), 2)
    total = sum(x[i] * j for i, j in itertools.combinations(range(len(x)), 2))
    return total, odd.start, odd.stop, 1 if odd else 0, functools.reduce(lambda a, b: a / 2 + b, x)


def bumped(x):
    for i in range(3):
        x[i] += 1
        yield x[i]


@program("f64[n]", X, -X, -abs(X))
def no_item_is_taken_after_a_break(x):
    for value in bumped(x):
        if value > 0:
            break
    return any(map(lambda i: x[i] < 0, (0, 1, 100)))  # noqa: C417


@program("f64[n]", X, -X)
def a_constant_is_divided_by_zero_on_one_path(x):
    return sum(1 / i if x[i] < 0 else 0.0 for i in range(3))


class Phase(enum.IntEnum):
    IDLE = 0
    RISING = 1
    FALLING = 2


@program("f64[n]", X, NONE)
def a_state_machine(x):
    phase, i, score = Phase.IDLE, 0, 0.0
    while i < len(x) and (value := x[i]) < 9:
        match phase:
            case Phase.IDLE | Phase.FALLING if value > 0:
                phase = Phase.RISING
            case Phase.RISING:
                phase = Phase.FALLING
            case other:
                score += other + value
        i += 1
    return phase + 0, score


@program("i64, i64", (12345, 20), (0, 0))
def a_seeded_generator(seed, count):
    state, total = int(seed), 0.0
    for _ in range(count):
        state = (state * 6364136223846793005 + 1) % 2**64
        total += (state >> 11) / 2**53
    return total


# Exceptions


class Unstable(ArithmeticError):
    pass


@program("f64[n], f64", (X, 100.0), (X, 3.5), (X, -1.0), (X, 8.5))
def raise_halfway(x, limit):
    assert limit > 0
    for i in range(len(x)):
        if x[i] <= limit:
            x[i] *= 2
        elif x[i] > 8:
            raise Unstable
        else:
            raise KeyError(f"x[{i}] is {x[i]:.2f}")


@program("f64, i64", (2.0, 50), (2.0, 2))
def raise_after_the_loop(a, most):
    x = a
    for _ in range(most):
        x = (x + a / x) / 2
        if abs(x * x - a) < 1e-12:
            return x
    raise RuntimeError("no convergence")
