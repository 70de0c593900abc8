"""A module that is compiled in shares is the same program as one that is compiled whole."""

import ctypes
import platform
from functools import partial

from kernelkiln.backend import zig
from kernelkiln.backend.llvm import codegen
from kernelkiln.backend.llvm.shares import compile_in_shares

TEXT = """
@count = internal global i64 0
@steps = private constant [2 x ptr] [ptr @add, ptr @double]
define internal void @add() {
  %old = load i64, ptr @count
  %new = add i64 %old, 3
  store i64 %new, ptr @count
  ret void
}
define internal void @double() {
  %old = load i64, ptr @count
  %new = mul i64 %old, 2
  store i64 %new, ptr @count
  ret void
}
define i64 @step(i64 %which) {
  %at = getelementptr ptr, ptr @steps, i64 %which
  %function = load ptr, ptr %at
  call void %function()
  %now = load i64, ptr @count
  ret i64 %now
}
"""


def test_functions_in_different_shares_see_one_copy_of_the_data_and_export_nothing_more(tmp_path):
    triple = f"{platform.machine()}-unknown-linux-gnu"
    compile_ = partial(codegen.compile_to_object, TEXT, triple, "")
    code = compile_in_shares(compile_, dict.fromkeys(["add", "double", "step"], 1000), "own:")
    (path := tmp_path / "steps.so").write_bytes(zig.link(["ld.lld", "-shared"], [code]))
    library = ctypes.CDLL(path)
    assert [library.step(ctypes.c_int64(which)) for which in (0, 1, 0)] == [3, 6, 9]
    assert not hasattr(library, "own:add")
