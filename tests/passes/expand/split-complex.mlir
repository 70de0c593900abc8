// AFTER: fuse
func.func @f(%a: complex<f64>, %z: tensor<8xcomplex<f64>>) -> tensor<complex<f64>> {
  %0 = hlo.splat %a : (complex<f64>) -> tensor<8xcomplex<f64>>
  %1 = arith.sub %z, %0 : tensor<8xcomplex<f64>>
  %2 = hlo.reduce %1 {axes = [0], identities = [(0.0, 0.0) : complex<f64>]} : (tensor<8xcomplex<f64>>) -> tensor<complex<f64>> {
  ^bb0(%3: complex<f64>, %4: complex<f64>):
    %5 = arith.add %3, %4 : complex<f64>
    hlo.yield %5 : complex<f64>
  }
  func.return %2 : tensor<complex<f64>>
}
// CHECK: [[RE:%[0-9]+]] = arith.real %a
// CHECK-NEXT: [[IM:%[0-9]+]] = arith.imag %a
// CHECK-NEXT: fuse.region %z, [[RE]], [[IM]]
// CHECK: arith.sub {{.*}} : f64
// CHECK: fuse.reduce {{.*}} {identities = [0.0 : f64, 0.0 : f64]} : (f64, f64) -> (f64, f64)
// CHECK-NOT: complex
// CHECK: hlo.yield {{.*}} : f64, f64
// CHECK: arith.complex
// CHECK-NEXT: fuse.yield
