// AFTER: cluster-jit
builtin.module attributes {options = {jit = true, enable_ftz = true}, targets = ["sm_90"]} {
  func.func @f(%x: tensor<4xf64>) -> tensor<4xf64> {
    %0 = math.exp %x : tensor<4xf64>
    func.return %0 : tensor<4xf64>
  }
}

// CHECK: [[CALLABLE:%\w+]] = jit.compile_from_str {code = "builtin.module @f
// CHECK-SAME: max_supported_rank = 5, enable_ftz = true, fast_math = false, jit = false
// CHECK-SAME: sm_90
// CHECK-SAME: llvm.emit_c_interface
// CHECK-SAME: math.exp
// CHECK-SAME: format_version = 3
// CHECK-NEXT: jit.execute [[CALLABLE]], %x
