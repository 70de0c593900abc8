// AFTER:
builtin.module @f attributes {library = "t", options = {max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false, weights = "f32"}, platform = "linux", targets = ["x86-64"]} {
  func.func @f(%a: tensor<?xf32, #kk.shape<m>>, %b: tensor<?xf32, #kk.shape<n>>) -> tensor<f32> attributes {device = "cpu", parameters = ["a", "b"]} {
    %0 = hlo.empty : tensor<?xf32, #kk.shape<m + n>>
    %1 = hlo.update %0, %a {index = [#kk<$0>]} : (tensor<?xf32, #kk.shape<m + n>>, tensor<?xf32, #kk.shape<m>>) -> tensor<?xf32, #kk.shape<m + n>>
    %2 = hlo.update %1, %b {index = [#kk<$0 + m>]} : (tensor<?xf32, #kk.shape<m + n>>, tensor<?xf32, #kk.shape<n>>) -> tensor<?xf32, #kk.shape<m + n>>
    %3 = arith.abs %2 : tensor<?xf32, #kk.shape<m + n>>
    %4 = hlo.reduce %3 {axes = [0], identities = [0xFF800000 : f32]} : (tensor<?xf32, #kk.shape<m + n>>) -> tensor<f32> {
    ^bb0(%5: f32, %6: f32):
      %7 = math.maximum %5, %6 : f32
      hlo.yield %7 : f32
    }
    %8 = arith.constant 0.0 : f32
    %9 = hlo.splat %8 : (f32) -> tensor<f32>
    %10 = math.maximum %9, %4 : tensor<f32>
    func.return %10 : tensor<f32>
  }
}
// CHECK-NOT: hlo.update
// CHECK: arith.abs %a
// CHECK-NEXT: arith.abs %b
// CHECK-COUNT-2: hlo.reduce
// CHECK-NOT: hlo.update
