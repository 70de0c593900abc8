// AFTER: fuse
func.func @f(%pixel: tensor<4xui8>, %x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %c = arith.constant 255.0 : f32
  %divisor = hlo.splat %c : (f32) -> tensor<4xf32>
  %wide = math.cast %pixel : (tensor<4xui8>) -> tensor<4xf32>
  %y = arith.div %wide, %divisor : tensor<4xf32>
  %z = arith.div %x, %divisor : tensor<4xf32>
  func.return %y, %z : tensor<4xf32>, tensor<4xf32>
}
// Only the quotient of the bytes is known to stay the same.
// CHECK-DAG: arith.fma
// CHECK-DAG: arith.div
