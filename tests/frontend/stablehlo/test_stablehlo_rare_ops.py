"""What JAX does not export. All of it rests on general ops, so the interpreter is enough."""

import numpy as np
from numpy.testing import assert_allclose

import support
from stablehlo_support import interpreted, interpreter_of
from support import assert_same, f32


def run(name, *arguments):
    return interpreted(support.ROOT / "tests/frontend/stablehlo/rare.mlir", name, *arguments)


def test_tuples_are_flattened_and_tokens_dropped():
    count, x = run("tuples", f32(1, 2), np.int32(3))
    assert count == 0
    assert_same(x, f32(8, 16))


def test_batch_normalisation_and_its_gradient(rng):
    def normalized(x, scale, offset):
        mean, variance = x.mean((0, 2), keepdims=True), x.var((0, 2), keepdims=True)
        return (x - mean) / np.sqrt(variance + 0.25) * scale[:, None] + offset[:, None]

    (x, slope), scale = rng.standard_normal((2, 4, 3, 2)), rng.standard_normal(3)
    trained, inferred, *gradients = run("batch_norm", x, scale, slope)
    assert_allclose([trained, inferred], [normalized(x, scale, -scale)] * 2)
    for number, gradient in enumerate(gradients):
        nudges = [np.zeros_like(each) for each in (x, scale, scale)]
        nudges[number] = 1e-6 * rng.standard_normal(gradient.shape)
        after, before = (
            normalized(x + sign * nudges[0], scale + sign * nudges[1], sign * nudges[2] - scale)
            for sign in (1, -1)
        )
        assert_allclose(
            ((after - before) * slope).sum(), 2 * (gradient * nudges[number]).sum(), 1e-6
        )


def test_cholesky_gives_either_factor_and_nan_where_there_is_none(rng):
    roots = rng.standard_normal((2, 4, 8)).view(np.complex128)
    a = roots @ roots.conj().mT
    lower, upper = run("factors", a)
    assert_allclose(lower, np.linalg.cholesky(a))
    assert_allclose(upper, np.linalg.cholesky(a, upper=True))
    assert np.isnan(run("factors", -a)[0][:, -1]).all()


def test_the_deprecated_einsum_and_index_select(rng):
    x, at = rng.integers(9, size=(2, 3, 4)).astype("f4"), rng.integers(-1, 6, (2, 5), np.int32)
    paired, spread, product, total = run("deprecated", x, at)
    assert_same(paired, np.take_along_axis(x, at.clip(0, 3)[:, None], 2))
    assert_same(spread, x.take(at, 1, mode="clip"))
    assert_same(product, np.einsum("abc,abd->dc", x, paired))
    assert_same(total, x.sum(1).T)


def test_bit_casts_reach_bools_and_complex_numbers():
    octets, z = np.array([6, 129], np.uint8), np.array([0.1 - 0.7j, 3j])
    bits, same_octets, narrow, same_z, is_set = run("bits", octets, z)
    assert_same(bits, np.unpackbits(octets[:, None], 1, bitorder="little").astype(bool))
    assert_same(same_octets, octets)
    assert narrow.tobytes() == same_z.tobytes() == z.tobytes()
    assert_same(is_set, [True, False])


def test_the_high_half_of_a_product_of_64_bits(rng):
    a, b = rng.integers(-(2**63), 2**63, (2, 50))
    a[:4], b[:4] = [-(2**63), -1, -1, 2**63 - 1], [-(2**63), -1, 1, -(2**63)]
    for result, kind in zip(run("high_halves", a, b), ("i8", "u8"), strict=True):
        assert result.tolist() == list(
            a.view(kind).astype(object) * b.view(kind).astype(object) >> 64
        )


def test_resources_aliases_raw_layouts_and_bounded_extents():
    convolved, cut = run("weights", f32(1, 2, 3, 4).reshape(1, 4, 1))
    assert_same(convolved, f32(21, 32, 43).reshape(3, 1, 1))
    assert_same(cut, f32([1, 2]))


def test_a_map_may_branch_and_use_values_from_outside():
    (result,) = run("map_with_branches", np.array([1, 0, 2, 9, -4], np.int32), np.complex64(5 + 7j))
    assert_same(result, f32(7, 5, 2, 9, -4))


def test_a_case_may_have_hundreds_of_branches(tmp_path):
    branch = "{{ %0 = stablehlo.constant dense<{}> : T stablehlo.return %0 : T }}"
    branches = ", ".join(map(branch.format, range(300)))
    text = f'func.func @main(%i: T) -> T {{ %r = "stablehlo.case"(%i) ({branches}) : (T) -> T'
    (tmp_path / "f.mlir").write_text(f"{text} return %r : T }}".replace("T", "tensor<i32>"))
    run = interpreter_of(tmp_path / "f.mlir", "f")
    for index, chosen in (0, 0), (137, 137), (299, 299), (300, 299), (-1, 299):
        assert run(np.int32(index)) == [chosen]


def test_a_small_window_of_halves_is_added_up_in_f32():
    (total,) = run("window_of_halves", np.float16([2048, 1, 1]))
    assert_same(total, np.float16([2050]))


def test_a_function_after_the_resources_is_read_too(tmp_path):
    text = (support.ROOT / "tests/frontend/stablehlo/rare.mlir").read_text()
    assert text.rstrip().endswith("#-}")
    (path := tmp_path / "joined.mlir").write_text(
        text + "func.func @last(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }"
    )
    assert_same(*interpreted(path, "last", f32(1, 2)), f32(1, 2))
