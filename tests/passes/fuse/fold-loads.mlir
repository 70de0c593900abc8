// AFTER:
func.func @f(%a: memref<4x3xf64>, %j: i64, %out: memref<f64>) {
  %t = memref.read %a : (memref<4x3xf64>) -> tensor<4x3xf64>
  %row = hlo.view %t {index = [#kk<2>, #kk<$0>]} : (tensor<4x3xf64>) -> tensor<3xf64>
  %negated = arith.neg %row : tensor<3xf64>
  %x = memref.load %negated, %j : (tensor<3xf64>, i64) -> f64
  memref.store %x, %out : f64, memref<f64>
  func.return
}
// CHECK-NOT: memref.read
// CHECK: [[ROW:%[a-z0-9_]+]] = arith.constant 2 : i64
// CHECK-NEXT: [[ELEMENT:%[0-9]+]] = memref.load %a, [[ROW]], %j
// CHECK-NEXT: [[X:%[0-9]+]] = arith.neg [[ELEMENT]] : f64
// CHECK-NEXT: memref.store [[X]], %out
