// AFTER:
func.func @f(%x: tensor<?x3xf32, #kk.shape<n, 3>>) -> tensor<?xf32, #kk.shape<n>> {
  %0 = hlo.reduce %x {axes = [1], identities = [0.0 : f32]} : (tensor<?x3xf32, #kk.shape<n, 3>>) -> tensor<?xf32, #kk.shape<n>> {
  ^bb0(%1: f32, %2: f32):
    %3 = arith.add %1, %2 : f32
    hlo.yield %3 : f32
  }
  func.return %0 : tensor<?xf32, #kk.shape<n>>
}
// The last term makes a sum of negative zeros positive, as NumPy's is.
// CHECK-NOT: hlo.reduce
// CHECK: hlo.view %x {index = [#kk<$0>, #kk<0>]}
// CHECK: hlo.view %x {index = [#kk<$0>, #kk<1>]}
// CHECK: hlo.view %x {index = [#kk<$0>, #kk<2>]}
// CHECK-COUNT-2: arith.add
// CHECK: arith.constant 0.0
// CHECK: arith.add
