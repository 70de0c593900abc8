// AFTER: fuse
func.func @f(%x: tensor<8xf16>) -> tensor<f16> {
  %0 = arith.mul %x, %x : tensor<8xf16>
  %1 = hlo.reduce %0 {axes = [0], identities = [0.0 : f16]} : (tensor<8xf16>) -> tensor<f16> {
  ^bb0(%2: f16, %3: f16):
    %4 = arith.add %2, %3 : f16
    hlo.yield %4 : f16
  }
  func.return %1 : tensor<f16>
}
// CHECK: [[X:%[0-9]+]] = math.cast {{.*}} : (f16) -> f32
// CHECK-NEXT: [[PRODUCT:%[0-9]+]] = arith.mul [[X]], [[X]] : f32
// CHECK-NEXT: [[ROUNDED:%[0-9]+]] = math.cast [[PRODUCT]] : (f32) -> f16
// CHECK-NEXT: [[TERM:%[0-9]+]] = math.cast [[ROUNDED]] : (f16) -> f32
// CHECK-NEXT: [[TOTAL:%[0-9]+]] = fuse.reduce [[TERM]] {identities = [0.0 : f32]}
// CHECK-NEXT: ^bb0([[A:%[0-9]+]]: f32, [[B:%[0-9]+]]: f32)
// CHECK-NEXT: [[SUM:%[0-9]+]] = arith.add [[A]], [[B]] : f32
// CHECK-NEXT: hlo.yield [[SUM]]
// CHECK: math.cast [[TOTAL]] : (f32) -> f16
