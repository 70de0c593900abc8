// AFTER: fuse sequence
func.func @f(%x: tensor<?xf32, #kk.shape<n>>) -> tensor<?x2xf32, #kk.shape<n, 2>> {
  %0 = arith.neg %x : tensor<?xf32, #kk.shape<n>>
  %1 = hlo.view %x {index = [#kk<$0>]} : (tensor<?xf32, #kk.shape<n>>) -> tensor<?x1xf32, #kk.shape<n, 1>>
  %2 = hlo.view %0 {index = [#kk<$0>]} : (tensor<?xf32, #kk.shape<n>>) -> tensor<?x1xf32, #kk.shape<n, 1>>
  %3 = hlo.empty : tensor<?x2xf32, #kk.shape<n, 2>>
  %4 = hlo.update %3, %1 {index = [#kk<$0>, #kk<0>]} : (tensor<?x2xf32, #kk.shape<n, 2>>, tensor<?x1xf32, #kk.shape<n, 1>>) -> tensor<?x2xf32, #kk.shape<n, 2>>
  %5 = hlo.update %4, %2 {index = [#kk<$0>, #kk<1>]} : (tensor<?x2xf32, #kk.shape<n, 2>>, tensor<?x1xf32, #kk.shape<n, 1>>) -> tensor<?x2xf32, #kk.shape<n, 2>>
  func.return %5 : tensor<?x2xf32, #kk.shape<n, 2>>
}
// CHECK: seq.dispatch {{.*}} {access = ["read", "write", "write"]
// CHECK-NOT: seq.dispatch
