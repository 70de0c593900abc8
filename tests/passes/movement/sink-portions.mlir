// AFTER:
builtin.module @f attributes {library = "t", options = {max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false, weights = "f32"}, platform = "linux", targets = ["x86-64"]} {
  func.func @f(%x: tensor<8xf32>) -> tensor<2xf32> attributes {device = "cpu", parameters = ["x"]} {
    %0 = arith.mul %x, %x : tensor<8xf32>
    %1 = hlo.view %0 {index = [#kk<$0 + 2>], is_portion = true} : (tensor<8xf32>) -> tensor<2xf32>
    func.return %1 : tensor<2xf32>
  }
}
// CHECK: %[[PORTION:.*]] = hlo.view %x
// CHECK-NEXT: arith.mul %[[PORTION]], %[[PORTION]] : tensor<2xf32>
// CHECK-NOT: arith.mul
