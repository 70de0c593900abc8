// AFTER:
func.func @f(%t: tensor<8xf64>, %x: f64, %out: memref<f64>) {
  %a = hlo.splat %x : (f64) -> tensor<f64>
  %b = hlo.view %t {index = [#kk<3>]} : (tensor<8xf64>) -> tensor<f64>
  %c = arith.mul %a, %b : tensor<f64>
  %y = memref.load %c : (tensor<f64>) -> f64
  memref.store %y, %out : f64, memref<f64>
  func.return
}
// CHECK: [[AT:%[0-9]+]] = shape.extent {value = #kk<3>}
// CHECK-NEXT: [[ELEMENT:%[0-9]+]] = memref.load %t, [[AT]]
// CHECK: [[Y:%[0-9]+]] = arith.mul %x, [[ELEMENT]] : f64
// CHECK: memref.store [[Y]], %out
