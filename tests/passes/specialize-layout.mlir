// AFTER: fuse sequence specialize-rank
func.func @f(%x: tensor<?x?xf32, #kk.shape<m, n>>, %s: tensor<?xf32, #kk.shape<m>>) -> tensor<?x?xf32, #kk.shape<m, n>> {
  %wide = hlo.view %s {index = [#kk<$0>]} : (tensor<?xf32, #kk.shape<m>>) -> tensor<?x?xf32, #kk.shape<m, n>>
  %y = arith.mul %x, %wide : tensor<?x?xf32, #kk.shape<m, n>>
  func.return %y : tensor<?x?xf32, #kk.shape<m, n>>
}
// One layout hoists the factor of each row, and the other takes any strides.
// CHECK: layouts = [{lanes = "parallel", uniform = [1], bundles = []}, {lanes = "parallel", uniform = [], bundles = []}]
