"""Tensor cores and what feeds them. The layouts here say where each element of a matrix lies, as
the vendors' tables do; the simulator goes the other way, from a lane to its elements."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import stand_in
from stand_in import DriverError


# Each gives the lanes, and the index in a lane, of element (i, k) of A or (j, k) of B.
def mma_a16(i, k):
    return i % 8 * 4 + k % 8 // 2, k // 8 * 4 + i // 8 * 2 + k % 2


def mma_b16(j, k):
    return j * 4 + k % 8 // 2, k // 8 * 2 + k % 2


def mma_a8(i, k):
    return i % 8 * 4 + k % 16 // 4, k // 16 * 8 + i // 8 * 4 + k % 4


def mma_b8(j, k):
    return j * 4 + k % 16 // 4, k // 16 * 4 + k % 4


def fours(i, k):
    return k // 4 * 16 + i, k % 4


def eights(i, k):
    return k // 8 * 16 + i, k % 8


def twice(i, k):
    return np.stack([i, i + 16]), k


def alternating(i, k):
    return k // 4 % 2 * 16 + i, k // 8 * 4 + k % 4


RESULTS = {
    "mma": lambda i, j: (i % 8 * 4 + j // 2, i // 8 * 2 + j % 2),
    "mfma": lambda i, j: fours(j, i),
    "gfx11": lambda i, j: (i % 2 * 16 + j, i // 2),
    "gfx12": lambda i, j: eights(j, i),
}
F16, I8, U8 = np.float16, np.int8, np.uint8
# The intrinsic: its family, the types of A and B, the terms, an operand's type, and the layouts.
PRODUCTS = {
    "m16n8k16.row.col.f32.f32": ("mma", F16, F16, 16, "<2 x half>", mma_a16, mma_b16),
    "m16n8k16.row.col.bf16": ("mma", bfloat16, bfloat16, 16, "i32", mma_a16, mma_b16),
    "m16n8k32.row.col.s8": ("mma", I8, I8, 32, "i32", mma_a8, mma_b8),
    "m16n8k32.row.col.u8": ("mma", U8, U8, 32, "i32", mma_a8, mma_b8),
    "m16n8k32.row.col.s8.u8": ("mma", I8, U8, 32, "i32", mma_a8, mma_b8),
    "m16n8k32.row.col.u8.s8": ("mma", U8, I8, 32, "i32", mma_a8, mma_b8),
    "f32.16x16x16f16": ("mfma", F16, F16, 16, "<4 x half>", fours, fours),
    "f32.16x16x16bf16.1k": ("mfma", bfloat16, bfloat16, 16, "<4 x i16>", fours, fours),
    "i32.16x16x16i8": ("mfma", I8, I8, 16, "i32", fours, fours),
    "i32.16x16x32.i8": ("mfma", I8, I8, 32, "i64", eights, eights),
    "f32.16x16x16.f16.v8f32.v16f16": ("gfx11", F16, F16, 16, "<16 x half>", twice, twice),
    "f32.16x16x16.bf16.v8f32.v16i16": ("gfx11", bfloat16, bfloat16, 16, "<16 x i16>", twice, twice),
    "i32.16x16x16.iu8.v8i32.v4i32": ("gfx11", I8, U8, 16, "<4 x i32>", twice, twice),
    "f32.16x16x16.f16.v8f32.v8f16": ("gfx12", F16, F16, 16, "<8 x half>", *[alternating] * 2),
    "f32.16x16x16.bf16.v8f32.v8i16": (
        "gfx12",
        *[bfloat16] * 2,
        16,
        "<8 x i16>",
        *[alternating] * 2,
    ),
    "i32.16x16x16.iu8.v8i32.v2i32": ("gfx12", U8, I8, 16, "<2 x i32>", eights, eights),
}


class Product:
    """One instruction, with random operands. A lane has 32 bytes for each of A, B and C."""

    def __init__(self, name):
        self.name = name
        self.family, a_type, b_type, terms, self.factor, a_place, b_place = PRODUCTS[name]
        self.is_integer, self.is_a_signed = a_type in (I8, U8), a_type == I8
        self.lanes, columns = 64 if self.family == "mfma" else 32, 8 if self.family == "mma" else 16
        rng, reach = np.random.default_rng(0), 128 if self.is_integer else 9
        a = rng.integers(-reach, reach, (16, terms)).astype(a_type)
        b = rng.integers(-reach, reach, (columns, terms)).astype(b_type)
        c = rng.integers(-99, 99, (16, columns)).astype(np.int32 if self.is_integer else np.float32)
        if self.is_integer:
            c[::2] = 2**31 - 1
        self.exact = a.astype(np.int64) @ b.astype(np.int64).T + c.astype(np.int64)
        self.total = c.dtype
        self.registers = np.zeros((3, self.lanes, 32), np.uint8)
        places = a_place, b_place, RESULTS[self.family]
        for own, matrix, place in zip(self.registers, (a, b, c), places, strict=True):
            own.view(matrix.dtype)[place(*np.indices(matrix.shape))] = matrix

    def body(self, clamp="false"):
        element = "i32" if self.is_integer else "float"
        if self.family == "mma":
            result, callee = f"{{ {', '.join([element] * 4)} }}", f"nvvm.mma.{self.name}"
            parts = [(self.factor, 4), (self.factor, 2), (element, 4)]
        else:
            result = f"<{256 // self.lanes} x {element}>"
            callee = f"amdgcn.{'mfma' if self.family == 'mfma' else 'wmma'}.{self.name}"
            parts = [(self.factor, 1), (self.factor, 1), (result, 1)]
        text, operands = "%own = getelementptr [8 x i32], ptr addrspace(1) %data, i32 %thread\n", []
        for matrix, (type_, count) in enumerate(parts):
            for word in range(count):
                at, offset = f"%at{matrix}{word}", matrix * self.lanes * 8 + word
                text += f"{at} = getelementptr i32, ptr addrspace(1) %own, i32 {offset}\n"
                text += f"%x{matrix}{word} = load {type_}, ptr addrspace(1) {at}, align 4\n"
                operands.append(f"{type_} %x{matrix}{word}")
        if self.family == "mfma":
            operands += ["i32 0"] * 3
        elif "iu8" in self.name:
            a, b, c = operands
            signs = f"i1 {int(self.is_a_signed)}", f"i1 {int(not self.is_a_signed)}"
            operands = [signs[0], a, signs[1], b, c, f"i1 {clamp}"]
        text += f"%d = call {result} @llvm.{callee}({', '.join(operands)})\n"
        if self.family != "mma":
            return text + f"store {result} %d, ptr addrspace(1) %at20, align 4"
        for word in range(4):
            text += f"%d{word} = extractvalue {result} %d, {word}\n"
            text += f"store {element} %d{word}, ptr addrspace(1) %at2{word}, align 4\n"
        return text

    def run(self, folder, body=None, threads=None):
        gpu = stand_in.Gpu("cuda" if self.family == "mma" else "hip", folder)
        gpu.use_device(2 if self.family.startswith("gfx") else 0)
        try:
            after = gpu.transform(body or self.body(), self.registers, 0, threads or self.lanes)
        finally:
            gpu.use_device(0)
        return after[2].view(self.total)[RESULTS[self.family](*np.indices(self.exact.shape))]


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_wave_multiplies_the_matrices_that_its_lanes_hold(tmp_path, name):
    product = Product(name)
    np.testing.assert_array_equal(product.run(tmp_path), product.exact.astype(product.total))


def test_wmma_saturates_when_asked(tmp_path):
    product = Product("i32.16x16x16.iu8.v8i32.v2i32")
    result = product.run(tmp_path, product.body(clamp="true"))
    np.testing.assert_array_equal(result, np.minimum(product.exact, 2**31 - 1))


@pytest.mark.parametrize("factor", [0, 1])
def test_gfx11_needs_the_same_factors_in_both_halves_of_the_wave(tmp_path, factor):
    product = Product("f32.16x16x16.f16.v8f32.v16f16")
    product.registers[factor, 21, 30] ^= 1
    with pytest.raises(DriverError, match="719: the two halves of the wave"):
        product.run(tmp_path)


def test_a_matrix_instruction_needs_its_whole_wave(tmp_path):
    product = Product("f32.16x16x16f16")
    with pytest.raises(DriverError, match="719: a matrix instruction needs a full wave"):
        product.run(tmp_path, threads=32)
    some = "%is_in = icmp ult i32 %thread, 9\nbr i1 %is_in, label %in, label %out\nin:\n"
    with pytest.raises(DriverError, match="divergent matrix instruction: thread 9 has ended"):
        product.run(tmp_path, f"{some}{product.body()}\nbr label %out\nout:")


def test_the_modifiers_of_mfma_are_refused(tmp_path):
    product = Product("f32.16x16x16f16")
    with pytest.raises(DriverError, match=r"200: .*does not know the modifiers"):
        product.run(tmp_path, product.body().replace("i32 0)", "i32 1)"))


@pytest.fixture
def cuda(tmp_path):
    return stand_in.Gpu("cuda", tmp_path)


ROWS = np.arange(256, dtype=np.int16).reshape(32, 8)
PLACES = """
    %from = getelementptr <4 x i32>, ptr addrspace(1) %data, i32 %thread
    %to = getelementptr <4 x i32>, ptr addrspace(3) @tiles, i32 %thread
    %mirror = sub i32 31, %thread
    %other = getelementptr <4 x i32>, ptr addrspace(3) @tiles, i32 %mirror
"""
FILL = """
    %row = load <4 x i32>, ptr addrspace(1) %from, align 16
    store <4 x i32> %row, ptr addrspace(3) %to, align 16
"""
COMMIT = "\ncall void @llvm.nvvm.cp.async.commit.group()\n"
READ_OTHER = """
    %got = load <4 x i32>, ptr addrspace(3) %other, align 16
    store <4 x i32> %got, ptr addrspace(1) %from, align 16
"""


def ldmatrix(form=""):
    four, callee = "{ i32, i32, i32, i32 }", f"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4{form}.b16.p3"
    text = "\n%moved = getelementptr i8, ptr addrspace(3) %other, i32 %n\n"
    text += f"%m = call {four} @{callee}(ptr addrspace(3) %moved)\n"
    for word in range(4):
        text += f"""%m{word} = extractvalue {four} %m, {word}
            %at{word} = getelementptr i32, ptr addrspace(1) %from, i32 {word}
            store i32 %m{word}, ptr addrspace(1) %at{word}, align 4\n"""
    return text


def copy(to="%to", source="%from", size="16"):
    operands = f"ptr addrspace(3) {to}, ptr addrspace(1) {source}, i32 {size}"
    return f"\ncall void @llvm.nvvm.cp.async.cg.shared.global.16.s({operands})\n"


def wait(groups_left):
    return f"\ncall void @llvm.nvvm.cp.async.wait.group(i32 {groups_left})\n"


@pytest.mark.parametrize("form", ["", ".trans"])
def test_ldmatrix_hands_out_the_rows_that_the_lanes_name(cuda, form):
    result = cuda.transform(f"{PLACES}{FILL}$barrier{ldmatrix(form)}", ROWS, threads=32)
    matrices = ROWS[::-1].reshape(4, 8, 8)
    matrices = matrices.swapaxes(1, 2) if form else matrices
    np.testing.assert_array_equal(
        result.reshape(32, 4, 2).swapaxes(0, 1).reshape(4, 8, 8), matrices
    )


@pytest.mark.parametrize(
    ("barrier", "offset", "message"),
    [("", 0, "719: race"), ("$barrier", 8, "716: misaligned"), ("$barrier", -16, "700: out-of")],
)
def test_ldmatrix_is_checked_as_a_load_is(cuda, barrier, offset, message):
    with pytest.raises(DriverError, match=message):
        cuda.transform(PLACES + FILL + barrier + ldmatrix(), ROWS, offset, threads=32)


@pytest.mark.parametrize("size", [16, 6, 0])
def test_an_asynchronous_copy_fills_the_rest_with_zeros(cuda, size):
    started = copy(source="%from" if size else "null", size="%n")
    body = f"{PLACES}{started}{COMMIT}{wait(0)}$barrier{READ_OTHER}"
    expected = np.where(np.arange(8) < size // 2, ROWS[::-1], 0)
    np.testing.assert_array_equal(cuda.transform(body, ROWS, size, threads=32), expected)


def test_a_wait_covers_all_but_the_latest_groups(cuda):
    later = "%later = getelementptr i8, ptr addrspace(3) %to, i32 512" + copy("%later")
    start = PLACES + copy() + COMMIT + later + COMMIT
    result = cuda.transform(f"{start}{wait(1)}$barrier{READ_OTHER}{wait(0)}", ROWS, threads=32)
    np.testing.assert_array_equal(result, ROWS[::-1])
    with pytest.raises(DriverError, match="719: race in shared memory: no wait parts this load"):
        cuda.transform(f"{start}{wait(2)}$barrier{READ_OTHER}{wait(0)}", ROWS, threads=32)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (copy() + COMMIT + wait(0) + READ_OTHER, "719: race in shared memory: no barrier"),
        (copy() + COMMIT + "$barrier" + wait(0) + READ_OTHER, "719: race in shared memory"),
        (READ_OTHER + copy() + COMMIT + "$barrier" + wait(0), "719: race in shared memory"),
        (copy() + wait(0) + "$barrier" + READ_OTHER, "no wait parts this load"),
        (copy() + COMMIT + FILL + wait(0), "no wait parts this store"),
        (copy() + COMMIT, "719: the thread ends with no wait"),
        (copy(size="17"), "719: .* cannot read 17"),
        (copy(source="null"), "700: out-of-bounds load"),
        ("%odd = getelementptr i8, ptr addrspace(3) %to, i32 8" + copy("%odd"), "716: misaligned"),
        ("%p = getelementptr i8, ptr addrspace(1) %data, i32 8" + copy(source="%p"), "716: misal"),
    ],
    ids=range(10),
)
def test_a_misused_asynchronous_copy_is_a_fault_that_leaves_no_trace(cuda, steps, message):
    with pytest.raises(DriverError, match=message):
        cuda.transform(PLACES + steps, ROWS, threads=32)
    result = cuda.transform(f"{PLACES}{FILL}$barrier{READ_OTHER}", ROWS, threads=32)
    np.testing.assert_array_equal(result, ROWS[::-1])


SUMS = f"{{{', '.join(['float'] * 64)}}}"
SHOW = "\ncall void @llvm.nvvm.fence.proxy.async.shared_cta()\n"
SLAB = np.random.default_rng(0).integers(-4, 5, (16, 8, 8)).astype(np.float16)


def group_product(swizzle=1):
    """Of the first 8 rows of 128 bytes with themselves: the stride between such groups is 0."""
    operands = ", ".join(["float 0.0"] * 64 + [f"i64 {swizzle << 62}"] * 2)
    text = "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {$$0}, $$64, $$65, 1, 1, 1, 0, 0;"
    return f"""
        %started = call {SUMS} asm sideeffect "{text}", ""({operands}) convergent
        call void @llvm.nvvm.wgmma.commit_group.sync.aligned()
    """


def first_sum():
    operands, text = ", ".join(["float %pending"] * 64), "wgmma.wait_group.sync.aligned 0;"
    return f"""
        %pending = extractvalue {SUMS} %started, 0
        %sums = call {SUMS} asm sideeffect "{text}", ""({operands}) convergent
        %sum = extractvalue {SUMS} %sums, 0
        store float %sum, ptr addrspace(1) %from, align 4
    """


def test_wgmma_reads_swizzled_rows(cuda):
    body = f"{PLACES}{copy()}{COMMIT}{wait(0)}{SHOW}$barrier{group_product()}{first_sum()}"
    sums = cuda.transform(body, SLAB, threads=128).reshape(128, 8).view(np.float32)[:, 0]
    rows = np.float32([np.r_[SLAB[row, row], SLAB[row, row ^ 1]] for row in range(8)])
    np.testing.assert_array_equal(sums, np.tile((rows @ rows.T)[:, ::2].ravel(), 4))


@pytest.mark.parametrize(
    ("before", "swizzle", "meanwhile", "message"),
    [
        (wait(0) + "$barrier", 1, "", "no proxy fence"),
        (wait(0) + SHOW, 1, "", "719: race in shared memory"),
        (wait(0) + SHOW + "$barrier", 1, "$barrier" + FILL, "719: race in shared memory"),
        (wait(0) + SHOW + "$barrier", 2, "", "only wgmma's swizzle of 128 bytes"),
    ],
    ids=["no fence", "no barrier", "overwritten", "another swizzle"],
)
def test_a_misused_wgmma_is_a_fault(cuda, before, swizzle, meanwhile, message):
    body = PLACES + copy() + COMMIT + before + group_product(swizzle) + meanwhile + first_sum()
    with pytest.raises(DriverError, match=message):
        cuda.transform(body, SLAB, threads=128)
