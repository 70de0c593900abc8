// AFTER:
func.func @f(%x: tensor<32x8xf32>, %at: tensor<32xi64>, %valid: tensor<32xi1>) -> tensor<32xf32> {
  %rows = hlo.positions : tensor<32xi64>
  %0 = hlo.addresses %x : (tensor<32x8xf32>) -> tensor<32x8xi64>
  %1 = hlo.view %0 {index = [#kk<0>, #kk<0>]} : (tensor<32x8xi64>) -> tensor<32xi64>
  %2 = hlo.stride %x {axis = 0} : (tensor<32x8xf32>) -> i64
  %3 = hlo.splat %2 : (i64) -> tensor<32xi64>
  %4 = hlo.stride %x {axis = 1} : (tensor<32x8xf32>) -> i64
  %5 = hlo.splat %4 : (i64) -> tensor<32xi64>
  %6 = arith.mul %rows, %3 : tensor<32xi64>
  %7 = arith.mul %at, %5 : tensor<32xi64>
  %8 = arith.add %6, %7 : tensor<32xi64>
  %9 = mem.gather %valid, %1, %8 : (tensor<32xi1>, tensor<32xi64>, tensor<32xi64>) -> tensor<32xf32>
  func.return %9 : tensor<32xf32>
}
// CHECK-NOT: hlo.positions
// CHECK: %[[BASE:.*]] = hlo.view {{.*}} {index = [#kk<$0>, #kk<0>]}
// CHECK: mem.gather %valid, %[[BASE]]
