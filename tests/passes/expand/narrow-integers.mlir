// AFTER: fuse
func.func @f(%pixel: tensor<4xui8>, %other: tensor<5xui8>) -> (tensor<4xi32>, tensor<5xi32>) {
  %small = arith.constant 257 : i32
  %large = arith.constant 258 : i32
  %a = math.cast %pixel : (tensor<4xui8>) -> tensor<4xi32>
  %b = math.cast %other : (tensor<5xui8>) -> tensor<5xi32>
  %by_small = hlo.splat %small : (i32) -> tensor<4xi32>
  %by_large = hlo.splat %large : (i32) -> tensor<5xi32>
  %y = arith.mul %a, %by_small : tensor<4xi32>
  %z = arith.mul %b, %by_large : tensor<5xi32>
  func.return %y, %z : tensor<4xi32>, tensor<5xi32>
}
// 255 times 257 just fits in 16 bits.
// CHECK-DAG: arith.mul {{.*}} : ui16
// CHECK-DAG: arith.mul {{.*}} : i32
