// AFTER:
builtin.module @f attributes {library = "t", options = {max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false, weights = "f32"}, platform = "linux", targets = ["x86-64"]} {
  func.func @f(%x: tensor<8x32xf32>, %at: tensor<8xi64>, %valid: tensor<8xi1>) -> tensor<8xf32> attributes {device = "cpu", parameters = ["x", "at", "valid"]} {
    %0 = math.exp %x : tensor<8x32xf32>
    %1 = hlo.addresses %0 : (tensor<8x32xf32>) -> tensor<8x32xi64>
    %2 = hlo.view %1 {index = [#kk<$0>, #kk<0>]} : (tensor<8x32xi64>) -> tensor<8xi64>
    %3 = hlo.stride %0 {axis = 1} : (tensor<8x32xf32>) -> i64
    %4 = hlo.splat %3 : (i64) -> tensor<8xi64>
    %5 = arith.mul %at, %4 : tensor<8xi64>
    %6 = mem.gather %valid, %2, %5 : (tensor<8xi1>, tensor<8xi64>, tensor<8xi64>) -> tensor<8xf32>
    func.return %6 : tensor<8xf32>
  }
}
// CHECK-NOT: math.exp
// CHECK: hlo.addresses %x
// CHECK: %[[PICKED:.*]] = mem.gather %valid
// CHECK-NEXT: math.exp %[[PICKED]] : tensor<8xf32>
