"""Generated code and the runtime's copies stay within their arrays, whatever the layout.

Each array, argument or result, touches a page that faults: before its lowest element, or after its
highest. In one layout every row does. For a longer run, set KERNELKILN_GUARD_CASES.
"""

import ctypes
import json
import mmap
import os
import random
from functools import cache

import numpy as np
import pytest

import hard_use
import hard_use_kernels as spec
import support
from kernelkiln.loader.native import dtype_of

CASES = int(os.environ.get("KERNELKILN_GUARD_CASES", 60))
PAGE = mmap.PAGESIZE
EXTENTS = [0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 13, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129,
           255, 257, 513, 1025, 2049, 4099, 16385, 40001]  # fmt: skip
POINT_COUNTS = [2000] * 4 + [50_000] * 15 + [600_000]
LAYOUTS = ["dense", "dense", "dense", "gaps", "gaps", "fenced", "fenced", "misaligned"]
UNTOUCHED = 0xA5
KERNELS = [name for name, value in vars(spec).items() if callable(value)]


def protect(memory, offset, length):
    address = ctypes.c_void_p(memory.ctypes.data + offset)
    assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(length), 0) == 0


class Yard:
    """Memory for one array at a time."""

    GUARD, ROOM, FENCED_ROWS = 64 * PAGE, 256 << 20, 70

    def __init__(self):
        memory = np.frombuffer(mmap.mmap(-1, self.ROOM + 2 * self.GUARD), np.uint8)
        protect(memory, 0, self.GUARD)
        protect(memory, self.GUARD + self.ROOM, self.GUARD)
        self.room = memory[self.GUARD : -self.GUARD]
        self.fenced = np.frombuffer(mmap.mmap(-1, (2 * self.FENCED_ROWS + 1) * PAGE), np.uint8)
        for row in range(self.FENCED_ROWS + 1):
            protect(self.fenced, 2 * row * PAGE, PAGE)

    def place(self, shape, dtype, chance, is_plain):
        """An array in a random layout. `self.around` is it, its gaps and some bytes beyond."""
        order, at_end = list(range(len(shape))), chance.random() < 0.6
        layout = "dense" if is_plain else chance.choice(LAYOUTS)
        if not is_plain and chance.random() < 0.5:
            chance.shuffle(order)
        strides, span = [0] * len(shape), dtype.itemsize
        spread = chance.choices(order + order[-1:], k=2) if layout == "gaps" and shape else []
        for axis in reversed(order):
            strides[axis] = span * (chance.randint(2, 4) if axis in spread else 1)
            strides[axis] += layout == "misaligned" and axis == order[0]
            row_span, span = span, span + strides[axis] * max(shape[axis] - 1, 0)
        span *= 0 not in shape
        if layout == "fenced" and span and shape and self._has_fences(shape[order[0]], row_span):
            strides[order[0]] = 2 * PAGE
            memory, start = self.fenced, 2 * PAGE - row_span if at_end else PAGE
            self.around = memory[PAGE:].reshape(-1, 2 * PAGE)[: shape[order[0]], :PAGE]
        else:
            memory, start = self.room, self.ROOM - span if at_end else 0
            self.around = memory[max(start - 256, 0) : start + span + 256]
        self.around[...] = UNTOUCHED
        array = np.ndarray(shape, dtype, memory, start, strides)
        steps = [1 if is_plain else chance.choice([1, 1, 1, -1]) for _ in shape]
        return array[*(slice(None, None, step) for step in steps), ...]

    def _has_fences(self, rows, row_span):
        return rows <= self.FENCED_ROWS and row_span <= PAGE

    def holds_nothing_but(self, array):
        array.view(f"V{array.itemsize}")[...] = bytes([UNTOUCHED]) * array.itemsize
        return (self.around == UNTOUCHED).all()


@cache
def yard(number):
    return Yard()


def random_shapes(parameters, chance):
    """Some `...` axes are 1, and so broadcast."""
    names = sorted({e for p in parameters for e in p["shape"] if isinstance(e, str)} - {"..."})
    lead = list(range(chance.randint(0, 3))) if "..." in parameters[0]["shape"] else []
    axes, extents, room = lead + names, {}, chance.choice(POINT_COUNTS)
    for axis in chance.sample(axes, len(axes)):
        extents[axis] = chance.choice([extent for extent in EXTENTS if extent <= room])
        room //= max(extents[axis], 1)

    def spell(extent):
        if extent == "...":
            return [extents[axis] if chance.random() < 0.85 else 1 for axis in lead]
        return [extents[extent] if isinstance(extent, str) else extent]

    return [tuple(size for e in p["shape"] for size in spell(e)) for p in parameters]


def run_case(kernel, reference, parameters, seed, note):
    """False if NumPy refuses the case. The values are small integers, so every sum is exact."""
    chance, rng = random.Random(seed), np.random.default_rng(seed)
    is_plain = chance.random() < 0.3
    shapes, arguments = random_shapes(parameters, chance), []
    for number, (parameter, shape) in enumerate(zip(parameters, shapes, strict=True)):
        arguments.append(yard(number).place(shape, dtype_of(parameter["type"]), chance, is_plain))
        values = rng.integers(-4, 5, shape, np.int8)
        is_index = parameter["name"] == "index"
        arguments[-1][...] = (
            np.clip(values, -shapes[0][0], shapes[0][0] - 1) if is_index else values
        )
    try:
        expected = reference(*(argument.copy() for argument in arguments))
    except (ValueError, IndexError):
        return False
    is_tuple = isinstance(expected, tuple)
    expected = expected if is_tuple else (expected,)
    yards = [yard(len(arguments) + number) for number in range(len(expected))]
    outputs = [
        own.place(wanted.shape, wanted.dtype, chance, is_plain)
        for own, wanted in zip(yards, expected, strict=True)
    ]
    layouts = [f"{a.dtype}{a.shape} strides {a.strides}" for a in arguments + outputs]
    note(f"seed {seed}: {'; '.join(layouts)}")
    kernel(*arguments, out=tuple(outputs) if is_tuple else outputs[0])
    for own, output, wanted in zip(yards, outputs, expected, strict=True):
        if not np.array_equal(output, wanted):
            np.testing.assert_allclose(output, wanted, rtol=1e-5)
        assert own.holds_nothing_but(output), "it wrote between or beside the result's elements"
    return True


@pytest.fixture(scope="module", params=support.LEVELS)
def library(request):
    settings = {"KERNELKILN_CPU": request.param, "KERNELKILN_NUM_THREADS": "2"}
    return support.load_with(hard_use.folder(), **settings)


@cache
def variants_of(name):
    manifest = json.loads((hard_use.folder() / "manifest.json").read_text())
    return next(kernel["variants"] for kernel in manifest["kernels"] if kernel["name"] == name)


@pytest.mark.parametrize("name", KERNELS)
def test_no_kernel_reaches_past_its_arrays(library, name):
    variants = variants_of(name)

    def run_cases(note):
        ran = [
            run_case(getattr(library, name), getattr(spec, name), v["parameters"], seed, note)
            for number, v in enumerate(variants)
            for seed in range(number * CASES, (number + 1) * CASES)
        ]
        assert sum(ran) > len(ran) / 2

    support.in_a_child(run_cases)


def test_a_read_of_one_byte_too_many_is_noticed(library):
    def read_too_far(note):
        note("one too many")
        library.total(np.lib.stride_tricks.as_strided(yard(0).room[-5:].view(np.int8), (6,)))

    with pytest.raises(AssertionError, match=r"SIGSEGV.*one too many"):
        support.in_a_child(read_too_far)
