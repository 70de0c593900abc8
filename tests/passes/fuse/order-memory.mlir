// AFTER:
func.func @f(%a: memref<4xf64>, %b: memref<4xf64>, %x: f64, %i: i64) -> (tensor<4xf64>, tensor<4xf64>) {
  %t = memref.read %a : (memref<4xf64>) -> tensor<4xf64>
  %u = memref.read %b : (memref<4xf64>) -> tensor<4xf64>
  %y = arith.neg %t : tensor<4xf64>
  %z = arith.neg %u : tensor<4xf64>
  memref.store %x, %a, %i : f64, memref<4xf64>, i64
  func.return %y, %z : tensor<4xf64>, tensor<4xf64>
}
// CHECK: %z = arith.neg %u
// CHECK-NEXT: [[SAVED:%[0-9]+]] = hlo.copy %y
// CHECK-NEXT: memref.store
// CHECK-NEXT: func.return [[SAVED]], %z
