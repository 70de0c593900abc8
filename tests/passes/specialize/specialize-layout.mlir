// AFTER: fuse sequence specialize-rank
func.func @f(%x: tensor<?x?xf32, #kk.shape<m, n>>, %s: tensor<?xf32, #kk.shape<m>>) -> tensor<?x?xf32, #kk.shape<m, n>> {
  %wide = hlo.view %s {index = [#kk<$0>]} : (tensor<?xf32, #kk.shape<m>>) -> tensor<?x?xf32, #kk.shape<m, n>>
  %y = arith.mul %x, %wide : tensor<?x?xf32, #kk.shape<m, n>>
  func.return %y : tensor<?x?xf32, #kk.shape<m, n>>
}
// One layout hoists the factor of each row, and the other takes any strides.
// CHECK: layouts = [{lanes = "parallel", uniform = [1], bundles = [], transposed = []}, {lanes = "parallel", uniform = [], bundles = [], transposed = []}]
func.func @g(%p: tensor<?x2xf32, #kk.shape<n, 2>>) -> tensor<?xf32, #kk.shape<n>> {
  %x = hlo.view %p {index = [#kk<$0>, #kk<0>]} : (tensor<?x2xf32, #kk.shape<n, 2>>) -> tensor<?xf32, #kk.shape<n>>
  %y = hlo.view %p {index = [#kk<$0>, #kk<1>]} : (tensor<?x2xf32, #kk.shape<n, 2>>) -> tensor<?xf32, #kk.shape<n>>
  %area = arith.mul %x, %y : tensor<?xf32, #kk.shape<n>>
  func.return %area : tensor<?xf32, #kk.shape<n>>
}
// One layout reads the two channels as a bundle, which lists them in the order of memory.
// CHECK: bundles = [{{\[}}1, 0]], transposed = []}, {lanes = "parallel", uniform = [], bundles = [], transposed = []}]
