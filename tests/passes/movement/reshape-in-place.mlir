// AFTER:
builtin.module @f attributes {library = "t", options = {max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false, weights = "f32"}, platform = "linux", targets = ["x86-64"]} {
  func.func @f(%a: tensor<?x?xf32, #kk.shape<m, n>>) -> tensor<?xf32, #kk.shape<floordiv(m * n + 1, 2)>> attributes {device = "cpu", parameters = ["a"]} {
    %0 = arith.mul %a, %a : tensor<?x?xf32, #kk.shape<m, n>>
    %1 = hlo.empty : tensor<?xf32, #kk.shape<m * n>>
    %2 = hlo.update %1, %0 {index = [#kk<$0 * n + $1>]} : (tensor<?xf32, #kk.shape<m * n>>, tensor<?x?xf32, #kk.shape<m, n>>) -> tensor<?xf32, #kk.shape<m * n>>
    %3 = hlo.view %2 {index = [#kk<2 * $0>]} : (tensor<?xf32, #kk.shape<m * n>>) -> tensor<?xf32, #kk.shape<floordiv(m * n + 1, 2)>>
    func.return %3 : tensor<?xf32, #kk.shape<floordiv(m * n + 1, 2)>>
  }
}
// CHECK: %[[FLAT:.*]] = hlo.reshape %a
// CHECK-NEXT: arith.mul %[[FLAT]], %[[FLAT]]
// CHECK-NOT: hlo.update
