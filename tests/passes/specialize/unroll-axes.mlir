// AFTER: fuse sequence
func.func @f(%x: tensor<?x3xf32, #kk.shape<n, 3>>, %s: tensor<?xf32, #kk.shape<n>>) -> tensor<?x3xf32, #kk.shape<n, 3>> {
  %0 = arith.sqrt %s : tensor<?xf32, #kk.shape<n>>
  %1 = hlo.view %0 {index = [#kk<$0>]} : (tensor<?xf32, #kk.shape<n>>) -> tensor<?x3xf32, #kk.shape<n, 3>>
  %2 = arith.mul %x, %1 : tensor<?x3xf32, #kk.shape<n, 3>>
  func.return %2 : tensor<?x3xf32, #kk.shape<n, 3>>
}
// One root serves all three products.
// CHECK: access = ["read", "read", "read", "read", "write", "write", "write"]
// CHECK: arith.sqrt
// CHECK-NEXT: arith.mul
// CHECK-NEXT: arith.mul
// CHECK-NEXT: arith.mul
// CHECK-NEXT: fuse.yield
