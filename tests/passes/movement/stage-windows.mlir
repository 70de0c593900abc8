// AFTER:
builtin.module @f attributes {library = "t", options = {max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false, weights = "f32"}, platform = "linux", targets = ["x86-64"]} {
  func.func @f(%a: tensor<?x?xf32, #kk.shape<m, n>>) -> tensor<?x?xf32, #kk.shape<max(0, m - 4), max(0, n - 5)>> attributes {device = "cpu", parameters = ["a"]} {
    shape.assert {message = "a window of 5 is longer than an axis of extent m", value = #kk<m - 5>}
    shape.assert {message = "a window of 6 is longer than an axis of extent n", value = #kk<n - 6>}
    %0 = hlo.view %a {index = [#kk<$0 + $2>, #kk<$1 + $3>]} : (tensor<?x?xf32, #kk.shape<m, n>>) -> tensor<?x?x5x6xf32, #kk.shape<max(0, m - 4), max(0, n - 5), 5, 6>>
    %1 = hlo.reduce %0 {axes = [2, 3], identities = [0xFF800000 : f32]} : (tensor<?x?x5x6xf32, #kk.shape<max(0, m - 4), max(0, n - 5), 5, 6>>) -> tensor<?x?xf32, #kk.shape<max(0, m - 4), max(0, n - 5)>> {
    ^bb0(%2: f32, %3: f32):
      %4 = math.maximum %2, %3 : f32
      hlo.yield %4 : f32
    }
    func.return %1 : tensor<?x?xf32, #kk.shape<max(0, m - 4), max(0, n - 5)>>
  }
}
// CHECK: %[[LINES:.*]] = hlo.reduce
// CHECK: %[[WINDOWS:.*]] = hlo.view %[[LINES]] {index = [#kk<$0 + $2>, #kk<$1>]}
// CHECK-NEXT: hlo.reduce %[[WINDOWS]] {axes = [2]
