"""Each GPU kernel, under the simulator: that it is chosen when it should be, and that it is right.

The inputs are small whole numbers wherever they can be, so that any order gives the same sum.
"""

import numpy as np
import pytest
from kernels.fused import rows

import kernelkiln as kk
import support
from device_arrays import Gpu as Device
from device_arrays import WithInterface
from support import assert_same


@kk.kernel("f32[...], f32[...]")
def add(x, y):
    return x + y


@kk.kernel("f16[m, n], i8[n], f32[m]")
def mixed(x, row, column):
    total = x + row + column[:, None]
    return total, total > 0, (kk.arange(x.shape[1]) + row).astype(np.int16)


@kk.kernel("c64[n], bool[n]", tile_sizes=[3], unroll_factors=[6])
def unrolled(z, keep):
    return np.where(keep, z, -z)


@kk.kernel("f32[..., m, n], f32[..., n, m]", tile_sizes=[64])
def add_transposed(x, y):
    return np.swapaxes(x, -1, -2) + y


@kk.kernel("f64[6, m, n]")
def many_transposed(x):
    return sum(x[k].T * k for k in range(6))


@kk.kernel("f32[..., n], f32[n]")
def stitched(x, weight):
    below = x - x.max(-1, keepdims=True)
    total = (below * weight).sum(-1)
    return below + total[..., None], total


@kk.kernel("f32[m, n]", tile_sizes=[64])
def sum_transposed(x):
    return (x.T + 1).sum(0)


@kk.kernel("f32[k, m, n]")
def middle(x):
    return x.sum(1), x.argmax(1)


@kk.kernel("f32[k, m, n]")
def outer_and_inner(x):
    return x - x.sum((0, 2), keepdims=True)


@kk.kernel("f32[...]", max_supported_rank=2)
def low_rank_sum(x):
    return x.sum()


@kk.kernel("f32[..., n]", max_supported_rank=2)
def low_rank(x):
    return x - x.min(-1, keepdims=True)


@kk.kernel("f32[m, n]", max_supported_rank=1, unroll_factors=[1], tile_sizes=[64])
def line_by_line(x):
    return x - x.max()


@kk.kernel("f32[...]", max_supported_rank=2, enable_ftz=True)
def low_rank_halve(x):
    return x * 0.5


@kk.kernel("i64[m, n]", tile_sizes=[1024])
def custom(x):
    def combine(a, b):
        return tuple(p ^ q if k % 2 else p + q for k, (p, q) in enumerate(zip(a, b, strict=True)))

    return kk.reduce(combine, tuple(x * (2 * k + 1) for k in range(6)), (7,) * 6, 1)


@kk.kernel("f32[...]", max_supported_rank=8)
def many_results(x):
    return tuple(x + k for k in range(50))


@kk.kernel("c128[m, n]")
def one_to_a_vector(z):
    return z - z.sum(-1, keepdims=True)


@kk.kernel("f32[n]", unroll_factors=[3])
def three_alone(x):
    return x + 1


class Gpu:
    """This module's kernels on one simulated GPU."""

    def __init__(self, machine):
        self.lib = support.library_on(machine, __file__)
        self.vendor = self.lib.device.partition(":")[0]
        self.driver = support.driver(self.vendor)

    def run(self, spec, *arguments, **options):
        """The results. `launches` and `kernels` then say how they came about."""
        with self.driver.launches() as self.launches:
            return getattr(self.lib, spec.__name__)(*arguments, **options)

    @property
    def kernels(self):
        return [name.rpartition("_")[2] for name, _, _ in self.launches]

    def check(self, spec, *arguments, **options):
        """The kernels that ran, once the results are seen to be NumPy's."""
        actual, expected = self.run(spec, *arguments, **options), spec(*arguments)
        if not isinstance(expected, tuple):
            actual, expected = (actual,), (expected,)
        for one, wanted in zip(actual, expected, strict=True):
            assert_same(one, wanted)
        return self.kernels


@pytest.fixture(scope="module", params=[*support.GPUS, "gfx1100"])
def gpu(request):
    return Gpu(request.param)


@pytest.fixture
def numbers(rng):
    return lambda *shape, dtype=np.float32: rng.integers(-3, 4, shape).astype(dtype)


def shifted(array, by=1):
    """The same values and strides, at an address that is `by` elements past an aligned one."""
    memory = np.zeros(array.size + 16, array.dtype)
    start = -memory.ctypes.data % 16 // array.itemsize + by
    view = memory[start : start + array.size].reshape(array.shape)
    view[...] = array
    return view


def assert_streamed(kernels, most_launches):
    """Where more than one launch is allowed, the work must be split."""
    assert set(kernels) == {"streamed"}
    assert min(2, most_launches) <= len(kernels) <= most_launches


def rank_8(numbers):
    """None of its axes can be merged."""
    return numbers(3, 2, 2, 2, 2, 2, 3, 6).transpose(6, 4, 2, 0, 1, 3, 5, 7)[
        ::-1, :, ::-1, :2, ::-1
    ]


@pytest.mark.parametrize("length", [4, 5, 1023, 1024, 5003])
@pytest.mark.parametrize(("by", "kernel"), [(0, "vectorized"), (1, "strided")])
def test_a_line_of_any_length_and_alignment_takes_one_launch(gpu, numbers, length, by, kernel):
    assert gpu.check(add, shifted(numbers(length), by), numbers(length)) == [kernel]


@pytest.mark.parametrize("other", [(36,), (5, 1), (3, 1, 36), (3, 5, 1), ()])
def test_broadcast_operands_are_packed(gpu, numbers, other):
    assert gpu.check(add, numbers(3, 5, 36), numbers(*other)) == ["vectorized"]


def test_views_with_steps_are_strided(gpu, numbers):
    assert gpu.check(add, numbers(9, 60)[::-1, ::2], numbers(9, 31)[:, :0:-1]) == ["strided"]


@pytest.mark.parametrize("shape", [(2, 3), (6, 6), (5, 1025), (1026, 5), (3, 1027, 2)])
def test_a_strided_thread_takes_a_place_in_each_quarter_of_the_longest_axis(gpu, numbers, shape):
    x = numbers(*(size + 1 for size in shape))[tuple(map(slice, shape))]
    expected = x + x
    assert_same(gpu.run(add, x, x, out=x), expected)
    places = x.size // max(shape) * (max(shape) // 4 + max(shape) % 4)
    assert [launch[1] for launch in gpu.launches] == [-(-places // 256)]
    assert gpu.kernels == ["strided"]


@pytest.mark.parametrize("step", [1, 2, -1])
def test_vectors_of_one_element_follow_the_strides(gpu, numbers, step):
    z = (numbers(3, 40, dtype=float) + 1j)[:, ::step]
    assert gpu.check(
        one_to_a_vector, z, out=np.zeros((3, 80), complex)[:, : z.shape[1] * 2 : 2]
    ) == ["resident"]
    assert gpu.check(three_alone, numbers(2000)[::step]) == ["vectorized"]


def test_a_packed_result_leaves_the_gaps_of_its_view_alone(gpu, numbers):
    x, memory = numbers(6, 21), np.full((6, 24), 99, np.float32)
    gpu.run(add, x, x, out=memory[:, 1:22])
    assert_same(memory, np.pad(x + x, [(0, 0), (1, 2)], constant_values=99))


@pytest.mark.parametrize(
    "shapes", [((), ()), ((3,), (3,)), ((700, 1), (2,)), ((2, 1, 3, 1, 8), (5, 1, 7, 1))]
)
def test_short_lines_and_high_ranks_are_strided(gpu, numbers, shapes):
    assert gpu.check(add, *(numbers(*shape) for shape in shapes)) == ["strided"]


@pytest.mark.parametrize("shape", [(8, 8), (9, 33), (70, 21), (301, 128), (8, 50), (3, 10, 21)])
def test_arrays_that_are_passed_transposed_are_packed(gpu, numbers, shape):
    across, along = numbers(*shape[::-1]).T, numbers(*shape)
    assert gpu.check(add, across, along) == ["vectorized"]
    assert gpu.check(add, along, along, out=np.zeros_like(across)) == ["vectorized"]
    expected = across + along
    assert_same(gpu.run(add, across, along, out=along), expected)


def test_an_array_that_runs_across_the_lines_is_taken_in_bands_of_8(gpu, numbers):
    def blocks(x):
        gpu.check(add, x, numbers(*x.shape))
        return gpu.launches[0][1]

    # A line is one block's work, so the last band shows as blocks beyond the lines.
    assert blocks(numbers(9, 1028)[:, :1024]) == 9
    assert blocks(np.broadcast_to(numbers(1024), (9, 1024))) == 9
    assert blocks(numbers(1024, 9).T) == 16
    assert blocks(numbers(3, 1024, 11).transpose(0, 2, 1)) == 40
    assert blocks(numbers(1025, 3, 11)[:1024, ::-1].T) == 40


@pytest.mark.parametrize(
    ("n", "kernels"), [(64, {"vectorized"}), (77, {"vectorized", "strided"}), (1, {"strided"})]
)
def test_elements_of_different_sizes_share_a_kernel(gpu, numbers, n, kernels):
    arrays = numbers(3, n, dtype=np.float16), numbers(n, dtype=np.int8), numbers(3)
    assert set(gpu.check(mixed, *arrays)) == kernels


@pytest.mark.parametrize(
    ("length", "blocks"), [(1, 1), (18, 1), (19, 2), (65_536 * 18 + 31, 65_538)]
)
def test_options_set_the_threads_and_their_elements(gpu, numbers, length, blocks):
    z = numbers(length) + 1j * numbers(length)
    gpu.check(unrolled, z, numbers(length) > 0)
    assert [launch[1:] for launch in gpu.launches] == [(blocks, 3)]


def test_denormals_are_flushed_only_on_request(gpu):
    tiny = np.full(8, 2.0**-126, np.float32)
    assert_same(gpu.run(low_rank_halve, tiny), np.zeros(8, np.float32))
    assert_same(gpu.run(add, tiny / 2, tiny / 4), tiny * 0.75)


def test_the_ptx_flushes_denormals_only_on_request():
    folder = support.folder_for("cuda", __file__)
    assert "mul.rn.ftz.f32" in (folder / "ptx/low_rank_halve.sm_90.ptx").read_text()
    assert ".ftz" not in (folder / "ptx/add.sm_90.ptx").read_text()


@pytest.mark.parametrize("shape", [(8, 8), (32, 64), (33, 95), (300, 9), (9, 300), (2, 3, 40, 17)])
def test_a_transpose_goes_through_tiles(gpu, numbers, shape):
    x = numbers(*shape)
    other = numbers(*shape[:-2], shape[-1], shape[-2])
    assert gpu.check(add_transposed, x, other) == ["transposed"]
    assert gpu.check(add_transposed, shifted(x)[..., ::-1], other[..., ::-1, :]) == ["transposed"]


def test_tiles_are_not_used_where_they_would_not_help(gpu, numbers):
    assert gpu.check(add_transposed, numbers(50, 40).T, numbers(50, 40)) == ["strided"]
    assert gpu.check(add_transposed, numbers(3, 500), numbers(500, 3)) == ["strided"]


def test_more_than_65535_tiles_are_transposed(gpu, numbers):
    assert gpu.check(add_transposed, numbers(65_540, 8, 8), numbers(8, 8)) == ["transposed"]
    assert gpu.launches[0][1] == 65_540


def test_inputs_that_shared_memory_cannot_hold_are_read_directly(gpu, numbers):
    assert gpu.check(many_transposed, numbers(6, 40, 70, dtype=float)) == ["transposed"]
    assert gpu.check(many_transposed, numbers(6, 4, 70, dtype=float)) == ["strided"]


@pytest.mark.parametrize(
    "shape",
    [
        (1500, 1),
        (1500, 3),
        (37, 16),
        (37, 100),
        (9, 512),
        (5, 1001),
        (3, 2048),
        (2, 4100),
        (2, 20_001),
        (2, 32_768),
    ],
)
def test_a_row_that_fits_stays_in_registers(gpu, numbers, shape):
    x, weight = numbers(*shape), numbers(shape[1])
    assert gpu.check(stitched, x, weight) == ["resident"]
    assert gpu.check(stitched, shifted(x)[::-1, ::-1], shifted(weight)) == ["resident"]


@pytest.mark.parametrize("length", [32_769, 70_001])
def test_a_few_longer_rows_are_streamed_in_chunks(gpu, numbers, length):
    assert_streamed(gpu.check(stitched, numbers(2, length), numbers(length)), 3)


@pytest.mark.parametrize("length", [7, 1001, 5001, 40_001])
def test_rows_may_be_overwritten_in_place(gpu, numbers, length):
    x = numbers(3, length)
    expected = low_rank(x)
    gpu.run(low_rank, x, out=x)
    assert_same(x, expected)


@pytest.mark.parametrize(("shape", "launches"), [((50, 1100), 1), ((3000, 40), 3)])
def test_stitched_columns_are_streamed(gpu, numbers, shape, launches):
    x, out = numbers(*shape).T, (numbers(*shape).T, numbers(shape[1]))
    assert_streamed(gpu.check(stitched, x, numbers(shape[0]), out=out), launches)


@pytest.mark.parametrize(
    ("shape", "launches"),
    [
        ((3, 2, 700), 1),
        ((5, 100, 33), 1),
        ((1100, 9, 1), 1),
        ((1, 2500, 70), 2),
        ((2, 40_000, 3), 2),
        ((3, 50_000, 1), 2),
    ],
)
def test_a_middle_axis_is_reduced_in_one_stage_or_two(gpu, numbers, shape, launches):
    x = numbers(*shape)
    x[:, shape[1] * 2 // 3 :: 5, ::2] = 4
    assert_streamed(gpu.check(middle, x), launches)


@pytest.mark.parametrize(("rows", "scratch"), [(50, 0), (40_000, 1)])
def test_only_a_split_reduction_allocates(gpu, numbers, rows, scratch):
    def allocations():
        names = ["cuMemAllocFromPoolAsync", "hipMallocFromPoolAsync", "hipMalloc"]
        return sum(map(gpu.driver.calls, names))

    before, copies_of_host_arrays = allocations(), 2
    gpu.check(low_rank_sum, numbers(rows, 3))
    assert allocations() - before == copies_of_host_arrays + scratch


def test_more_than_65535_blocks_of_results_are_reduced(gpu, numbers):
    gpu.check(sum_transposed, numbers(65_540 * 64, 2))
    assert [launch[1:] for launch in gpu.launches] == [(65_540, 64)]


@pytest.mark.parametrize(
    ("shape", "kernels"),
    [((1, 4, 50), ["resident"]), ((7, 5, 13), ["streamed"]), ((90, 2, 501), ["streamed"] * 2)],
)
def test_axes_that_cannot_be_merged_are_reduced_together(gpu, numbers, shape, kernels):
    assert gpu.check(outer_and_inner, numbers(*shape)) == kernels


@pytest.mark.parametrize("shape", [(3, 1), (40, 70), (2, 9000), (1, 80_000)])
def test_a_custom_combiner_may_have_more_state_than_shared_memory_holds(gpu, rng, shape):
    x = rng.integers(-(2**62), 2**62, shape)
    parts = [np.append(x * (2 * k + 1), np.full((len(x), 1), 7), 1) for k in range(6)]
    for k, actual in enumerate(gpu.run(custom, x)):
        assert_same(actual, (np.bitwise_xor if k % 2 else np.add).reduce(parts[k], 1))
    assert {threads for _, _, threads in gpu.launches} == {1024}


def test_the_host_loops_over_axes_beyond_max_supported_rank(gpu, numbers):
    x = rank_8(numbers)
    for spec, kernel in (low_rank_halve, "strided"), (low_rank, "resident"):
        kernels = gpu.check(spec, x)
        assert len(kernels) > 10
        assert set(kernels) == {kernel}
    assert len(gpu.check(low_rank_sum, x[..., :5])) > 2
    assert set(gpu.check(low_rank, x.T, out=x.copy().T)) == {"streamed"}
    assert gpu.check(low_rank_halve, x.copy()) == ["vectorized"]


def test_a_reduction_over_the_hosts_axes_takes_work_in_proportion(gpu, numbers):
    def accesses(lines):
        before = gpu.driver.api.kernelkiln_simulator_accesses()
        gpu.check(line_by_line, numbers(lines, 4)[:, :3])
        return (gpu.driver.api.kernelkiln_simulator_accesses() - before) % (1 << 32)

    assert accesses(400) < 11 * accesses(40)


@pytest.mark.parametrize(
    ("spec", "kernel"),
    [
        (add, "vectorized"),
        (add_transposed, "transposed"),
        (low_rank, "resident"),
        (low_rank_sum, "streamed"),
    ],
)
def test_offsets_beyond_32_bits_reach_their_elements(gpu, numbers, spec, kernel):
    device, x = Device.named(gpu.lib.device), numbers(8, 8)
    count = 2 if spec in (add, add_transposed) else 1
    with device.far_apart(x, 5 << 27) as spread:
        result = gpu.run(spec, *[spread] * count)
        assert_same(device.read(result), spec(*[x] * count))
    assert gpu.kernels == [kernel]


@pytest.mark.parametrize(
    ("spec", "shape", "kernels"),
    [
        (low_rank_halve, (1 << 32,), ["vectorized"]),
        (low_rank_halve, ((1 << 32) + 1,), ["strided"]),
        (low_rank, (1 << 30, 2), ["resident"]),
        (low_rank, ((1 << 31) + 1, 2), ["streamed"] * 3),
        (low_rank, (1, (1 << 32) + 2), ["streamed"] * 3),
    ],
)
def test_counts_beyond_32_bits_get_64_bit_kernels(gpu, numbers, spec, shape, kernels):
    """The launches are captured and never run, so the array need not be there."""
    device = Device.named(gpu.lib.device)
    x = WithInterface(device, numbers(4), device.stream())
    gpu.run(spec, x, out=x)
    x = x.view(
        lambda a: np.lib.stride_tricks.as_strided(a, shape, (4 * shape[-1], 4)[-len(shape) :])
    )
    device.capture(x.stream, lambda: gpu.run(spec, x, out=x))
    assert gpu.kernels == kernels


def test_empty_arrays_launch_nothing(gpu, numbers):
    assert gpu.check(add, numbers(0, 8), numbers(8)) == []
    assert gpu.check(add_transposed, numbers(0, 9, 9), numbers(9, 9)) == []
    assert gpu.check(stitched, numbers(0, 8), numbers(8)) == []
    assert gpu.check(middle, numbers(4, 3, 0)) == []


def test_an_empty_row_gives_the_identity(gpu, numbers):
    gpu.check(sum_transposed, numbers(1500, 0))
    gpu.check(low_rank_sum, numbers(3, 0))
    gpu.check(outer_and_inner, numbers(0, 3, 5))


@pytest.mark.parametrize("shape", [(3, 1000), (2, 5000), (1, 70_000)])
def test_bits_do_not_depend_on_alignment(gpu, rng, shape):
    x, weight = (rng.standard_normal(each, np.float32) for each in (shape, shape[1]))
    runs = [gpu.run(stitched, shifted(x, by), shifted(weight, by)) for by in (0, 1, 2)]
    assert len({(whole.tobytes(), totals.tobytes()) for whole, totals in runs}) == 1


def test_long_sums_are_accurate(gpu):
    x = np.full((1, 3_000_000, 2), 0.3, np.float32)
    np.testing.assert_allclose(gpu.run(middle, x)[0], [[900_000.04] * 2], rtol=1e-6)
    np.testing.assert_allclose(gpu.run(low_rank_sum, x), 1_800_000.08, rtol=1e-6)


def test_parameters_beyond_the_drivers_limit_go_through_memory(gpu, numbers):
    assert gpu.check(many_results, numbers(5, 60)[:, ::2]) == ["parameters", "strided"]


@pytest.mark.gpu_only
@pytest.mark.parametrize("shape", [(70, 10), (3, 1000), (2, 4096), (2, 12_000)])
def test_softmax_and_layer_norm_are_one_launch_each(fused, machine, rng, shape):
    x, ones = rng.standard_normal(shape, np.float32), np.ones(shape[1], np.float32)
    with support.driver(machine).launches() as launches:
        softmax, normalised = fused.softmax(x), fused.layer_norm(x, ones, ones)
    assert [name.partition("_f32")[0] for name, _, _ in launches] == ["softmax", "layer_norm"]
    np.testing.assert_allclose(softmax, rows.softmax(x.astype(float)), rtol=1e-5)
    np.testing.assert_allclose(normalised, rows.layer_norm(x.astype(float), 1, 1), atol=1e-5)
