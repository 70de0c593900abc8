"""What must hold of every plan, for any machine. No kernel runs here unless a test says so."""

import platform
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import kernelkiln as kk
import support
from kernelkiln.audit.plans import Machine, Planner
from kernelkiln.backend.link import RUNTIME

TARGETS = ("x86-64-v3", "x86-64-v4") if platform.machine() == "x86_64" else ("aarch64",)
TARGETS = tuple(dict.fromkeys((support.LEVELS[-1], *TARGETS)))
CACHES = [
    (4 << 10, 64 << 10, 128 << 10),
    (32 << 10, 512 << 10, 32 << 20),
    (128 << 10, 4 << 20, 1 << 30),
]
PLAIN = Machine("generic", TARGETS[0])


@kk.kernel("f32[...], f32[...]")
def add(x, y):
    return x + y


@kk.kernel("f32[..., n]")
def row_sum(x):
    return x.sum(-1)


@kk.kernel("f32[a, b, c]")
def outer_sum(x):
    return x.sum((0, 2))


@kk.kernel("f32[..., n]")
def centred(x):
    return x - x.mean(-1, keepdims=True)


@kk.kernel("f32[..., n]")
def remainders(x):
    return np.fmod.reduce(x, -1)


@kk.kernel("f32[..., m, k], f32[..., k, n]")
def matmul(a, b):
    return a @ b


@kk.kernel("f32[n]")
def halved_until_small(x):
    return kk.while_loop(lambda x: x.max() > 1, lambda x: x / 2, x)


@pytest.fixture(scope="module")
def folder():
    return support.build(Path(__file__), TARGETS)


@pytest.fixture(scope="module")
def library(folder):
    return kk.load(folder)


@pytest.fixture(scope="module")
def planner(folder):
    return Planner(folder)


@pytest.fixture(scope="module")
def machines(planner):
    """Every row of the table, with few and many threads and small and large caches."""
    processors = planner.watch(lambda: None).machine["known_processors"]
    return [Machine(*facts) for facts in product(processors, TARGETS, (1, 3, 64), CACHES)]


def only_plan(planner, machine, kernel, *arrays, lists_blocks=False, **named):
    report = planner.plan_for(machine, lambda: kernel(*arrays, **named), lists_blocks=lists_blocks)
    (plan,) = report.plans
    return plan


def empty(*shape):
    return np.empty(shape, np.float32)


def any_view(rng, rank, elements):
    """Of about so many elements, with its axes in any order, and perhaps gaps and reversals."""
    shape = np.maximum(2, elements ** rng.dirichlet([0.7] * rank)).astype(int)
    steps = rng.choice([1, 1, 1, 2, -1], rank)
    whole = empty(*(shape * abs(steps) + rng.integers(2, size=rank)))
    view = whole[tuple(slice(None, None, step) for step in steps)][tuple(map(slice, shape))]
    return view.transpose(rng.permutation(rank)) if rng.random() < 0.5 else view


def offsets_in(shape, strides):
    offsets = np.zeros(1, np.int64)
    for size, stride in zip(shape, strides, strict=False):
        offsets = np.add.outer(offsets, np.arange(size) * stride).ravel()
    return offsets


def offsets_visited(grid, operand):
    strides = [by_operand[operand] for by_operand in grid["strides"]]
    if grid.get("are_spread"):
        strides[0] *= grid["count"]
    parts = [b["offsets"][operand] + offsets_in(b["extents"], strides) for b in grid["each"]]
    return np.concatenate(parts)


def assert_covered_once(plan, view):
    """As one of the plan's arrays, whose order is the compiler's own."""

    def visited(operand):
        offsets = offsets_visited(plan["blocks"], operand)
        if "pieces" in plan:
            offsets = np.add.outer(offsets, offsets_visited(plan["pieces"], operand))
        return np.sort(offsets, axis=None)

    expected = np.sort(offsets_in(view.shape, view.strides))
    assert any(np.array_equal(visited(i), expected) for i in range(len(plan["arrays"]))), plan


def test_elementwise_tiles_cover_every_element_once(planner, library, machines, rng):
    for _ in range(150):
        x = any_view(rng, rng.integers(1, 5), 10 ** rng.uniform(1, 5.3))
        out = empty(x.size + 3)[3:].reshape(x.shape)
        y = x[(0,) * rng.integers(x.ndim)]
        plan = only_plan(
            planner, rng.choice(machines), library.add, x, y, out=out, lists_blocks=True
        )
        assert_covered_once(plan, x)
        assert_covered_once(plan, out)


@pytest.mark.parametrize("name", ["row_sum", "outer_sum", "centred"])
def test_blocks_and_pieces_cover_every_element_once(planner, library, machines, rng, name):
    kernel = getattr(library, name)
    for _ in range(60):
        x = any_view(
            rng, 3 if name == "outer_sum" else rng.integers(1, 4), 10 ** rng.uniform(1, 5.3)
        )
        plan = only_plan(planner, rng.choice(machines), kernel, x, lists_blocks=True)
        assert_covered_once(plan, x)


def test_pieces_from_far_apart_cover_every_element_once(planner, library):
    x = empty(203, 2000).T
    plan = only_plan(planner, PLAIN, library.row_sum, x, lists_blocks=True)
    assert plan["pieces"]["are_spread"]
    assert_covered_once(plan, x)


@pytest.mark.parametrize(("columns", "is_whole"), [(5000, True), (100_000, False)])
def test_short_columns_go_in_pieces_once_they_outgrow_the_cache(
    planner, library, columns, is_whole
):
    plan = only_plan(planner, PLAIN, library.row_sum, empty(50, columns).T)
    assert (plan["pieces"]["count"] == 1) == is_whole


def test_a_procedure_visits_every_point_once(planner, library, machines, rng):
    for _ in range(40):
        out = any_view(rng, rng.integers(2, 5), 10 ** rng.uniform(2, 5.3))
        call = partial(library.remainders, empty(*out.shape), out=out[..., 0])
        report = planner.plan_for(rng.choice(machines), call, lists_blocks=True)
        (plan,) = [plan for plan in report.plans if plan["kind"] == "procedure"]
        assert_covered_once(plan, out[..., 0])


def test_the_parts_of_a_product_cover_its_result_and_none_is_empty(planner, library, machines, rng):
    for _ in range(200):
        batch, m, k, n = (2 ** rng.uniform(0, [3, 10, 10, 10])).astype(int)
        a, b = empty(batch, m, k), empty(k, n) if rng.random() < 0.5 else empty(batch, n, k).mT
        plan = only_plan(planner, rng.choice(machines), library.matmul, a, b)
        assert plan["batch"] * plan["m"] * plan["n"] == batch * m * n
        assert plan["parts_down"] == -(-plan["m"] // plan["part_rows"])
        assert plan["parts_across"] == -(-plan["n"] // plan["part_columns"])


def test_a_small_call_takes_one_thread_and_neither_prefetches_nor_streams(
    planner, library, machines
):
    x = empty(4, 4)
    for machine in machines:
        for call in ((library.add, x, x), (library.row_sum, x), (library.centred, x)):
            plan = only_plan(planner, machine, *call)
            assert (plan["threads"], plan["blocks"]["count"], plan["streamed_percent"]) == (1, 1, 0)
            assert not any(array["bytes_ahead"] for array in plan["arrays"])
        assert only_plan(planner, machine, library.matmul, x, x)["threads"] == 1


def test_a_large_call_has_work_for_every_thread(planner, library, machines):
    x = empty(4096, 4096)
    calls = (
        (library.add, x, x.T),
        (library.row_sum, x),
        (library.row_sum, x.T),
        (library.row_sum, x.ravel()),
    )
    for machine in machines:
        for call in calls:
            plan = only_plan(planner, machine, *call)
            assert (
                plan["blocks"]["count"] * plan.get("parts", 1) >= plan["threads"] == machine.threads
            )
        plan = only_plan(planner, machine, library.matmul, x, x)
        assert plan["parts_down"] * plan["parts_across"] >= plan["threads"] == machine.threads


@pytest.mark.parametrize("target", TARGETS)
def test_the_order_of_a_sum_depends_on_neither_threads_nor_processor(
    planner, library, machines, rng, target
):
    views = [any_view(rng, rng.integers(1, 4), 10 ** rng.uniform(2, 7)) for _ in range(25)]
    for x, kernel in product(views, (library.row_sum, library.centred)):
        plans = [only_plan(planner, m, kernel, x) for m in machines if m.target == target]
        for plan in plans:
            assert (plan["layout"], plan["pieces"]) == (plans[0]["layout"], plans[0]["pieces"])
            if plan["parts"] > 1:  # Each is then a whole branch of the tree.
                assert plan["pieces_per_part"].bit_count() == 1
                assert plan["pieces_per_part"] >= plan["pieces"]["per_leaf"]


@pytest.mark.parametrize("target", TARGETS)
def test_the_order_of_a_product_depends_on_neither_threads_nor_processor(
    planner, library, machines, rng, target
):
    for _ in range(30):
        m, k, n = (2 ** rng.uniform(0, 12, 3)).astype(int)
        a, b = empty(m, k), empty(k, n) if rng.random() < 0.5 else empty(n, k).T
        plans = [
            only_plan(planner, each, library.matmul, a, b)
            for each in machines
            if each.target == target
        ]
        assert len({(p["method"], p["is_transposed"], p["block_depth"]) for p in plans}) == 1


def test_only_arrays_that_are_not_adjacent_are_packed(planner, library, machines):
    x = empty(200_000)
    for machine in machines:
        plan = only_plan(planner, machine, library.add, x[::2], x[:100_000])
        assert [array["access"] for array in plan["arrays"] if array["is_packed"]] == ["read"]
        assert 0 < plan["scratch_bytes"] <= plan["threads"] * machine.cache_bytes[0]
        assert only_plan(planner, machine, library.add, x, x)["scratch_bytes"] == 0


def test_all_but_xeons_stream_what_outgrows_their_caches_and_nothing_else(
    planner, library, machines
):
    """That includes the rows for processors that nobody has timed."""
    assert {"generic", "generic-avx512"} <= {machine.processor for machine in machines}
    for machine in machines:
        machine = replace(machine, cache_bytes=(32 << 10, 512 << 10, 2 << 20))
        fits, outgrows = empty(1 << 16), empty(1 << 23)
        assert only_plan(planner, machine, library.add, fits, fits)["streamed_percent"] == 0
        streamed = only_plan(planner, machine, library.add, outgrows, outgrows)["streamed_percent"]
        assert (streamed > 0) == (machine.processor != "xeon")
        in_place = only_plan(planner, machine, library.add, outgrows, outgrows, out=outgrows)
        assert in_place["streamed_percent"] == 0


def test_planning_for_a_described_machine_runs_nothing(planner, library):
    x, out = np.ones((40, 40), np.float32), np.zeros((40, 40), np.float32)
    only_plan(planner, PLAIN, library.add, x, x, out=out)
    only_plan(planner, PLAIN, library.matmul, x, x, out=out)
    assert not out.any()
    assert (library.add(x, x) == 2).all()


def test_a_loop_on_data_has_plans_only_if_it_runs_and_is_then_counted(planner, library):
    x = np.full(100, 1024, np.float32)
    with pytest.raises(ValueError, match="known only by running it"):
        planner.plan_for(PLAIN, lambda: library.halved_until_small(x))
    results = []
    report = planner.watch(lambda: results.append(library.halved_until_small(x)))
    assert (results[0] == 1).all()
    assert max(plan["uses"] for plan in report.plans) >= 10


def test_this_machine_gets_the_plans_of_its_description(planner, library):
    x = np.zeros((1000, 1000), np.float32)
    watched = planner.watch(lambda: library.centred(x.T, out=x.copy()))
    facts = {name: fact for name, fact in watched.machine.items() if name != "known_processors"}
    assert planner.plan_for(Machine(**facts), lambda: library.centred(x.T, out=x.copy())) == watched


def test_the_calls_of_other_threads_run_and_are_not_reported(planner, library):
    x, results = np.ones(16, np.float32), []
    with ThreadPoolExecutor(1) as pool:
        report = planner.plan_for(
            PLAIN, lambda: results.append(pool.submit(library.add, x, x).result())
        )
    assert not report.plans
    assert (results[0] == 2).all()


@pytest.mark.parametrize(
    ("facts", "complaint"),
    [
        ({"processor": "z80"}, "no such processor"),
        ({"target": "sm_90"}, "no such target"),
        ({"threads": 0}, "at least one thread"),
        ({"cache_bytes": (0, 1 << 20, 1 << 20)}, "a cache has from"),
    ],
)
def test_an_impossible_machine_is_refused(planner, facts, complaint):
    with pytest.raises(ValueError, match=complaint):
        planner.plan_for(replace(PLAIN, **facts), lambda: None)


@pytest.mark.skipif("x86-64-v3" not in support.LEVELS, reason="every level is built")
@pytest.mark.parametrize("name", ["add", "matmul"])
def test_a_level_that_was_not_built_is_refused(planner, library, name):
    x = empty(8, 8)
    with pytest.raises(ValueError, match=f"{name} has no code for x86-64$"):
        only_plan(planner, replace(PLAIN, target="x86-64"), getattr(library, name), x, x)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86's names")
@pytest.mark.parametrize("level", support.LEVELS)
def test_this_processor_takes_its_row_or_a_generic_one(tmp_path, monkeypatch, level):
    monkeypatch.setenv("KERNELKILN_CPU", level)
    copy = tmp_path / "libfused.so"
    copy.write_bytes((support.FUSED / copy.name).read_bytes())
    info = Path("/proc/cpuinfo").read_text()
    vendor, family = re.search(r"vendor_id\s*: (\w+)\s+cpu family\s*: (\d+)", info).groups()
    has_avx512 = level == "x86-64-v4"
    timed = {
        ("AuthenticAMD", 0x19, False): "zen3",
        ("AuthenticAMD", 0x19, True): "zen4",
        ("AuthenticAMD", 0x1A, True): "zen5",
        ("GenuineIntel", 6, True): "xeon",
    }
    generic = "generic-avx512" if has_avx512 else "generic"
    expected = timed.get((vendor, int(family), has_avx512), generic)
    assert Planner(copy).watch(lambda: None).machine["processor"] == expected


def test_planners_use_no_global_and_nothing_outside_their_folder(tmp_path):
    sources = sorted((RUNTIME / "cpu/plan").glob("*.c"))
    flags = "-std=gnu11", "-fno-stack-protector", "-r", "-nostdlib", f"-I{RUNTIME}"
    subprocess.run(["gcc", *flags, *sources, "-o", tmp_path / "plan.o"], check=True)
    symbols = subprocess.check_output(["nm", tmp_path / "plan.o"], text=True).splitlines()
    kinds = {name: kind for *_, kind, name in map(str.split, symbols)}
    others = {name for name, kind in kinds.items() if kind not in "TtRr"}
    assert others <= {"memcmp", "memcpy", "memset", "_GLOBAL_OFFSET_TABLE_"}
