// AFTER: fuse sequence plan-buffers
func.func @f(%x: tensor<*xf32, #kk.shape<lead(x)>>, %y: tensor<*xf32, #kk.shape<lead(y)>>) -> (tensor<*xf32, #kk.shape<lead(x)>>, tensor<*xf32, #kk.shape<lead(x, y)>>) {
  %0 = arith.neg %x : tensor<*xf32, #kk.shape<lead(x)>>
  %1 = hlo.view %0 {index = [#kk<$0>]} : (tensor<*xf32, #kk.shape<lead(x)>>) -> tensor<*xf32, #kk.shape<lead(x, y)>>
  %2 = hlo.view %y {index = [#kk<$0>]} : (tensor<*xf32, #kk.shape<lead(y)>>) -> tensor<*xf32, #kk.shape<lead(x, y)>>
  %3 = arith.mul %1, %2 : tensor<*xf32, #kk.shape<lead(x, y)>>
  func.return %0, %3 : tensor<*xf32, #kk.shape<lead(x)>>, tensor<*xf32, #kk.shape<lead(x, y)>>
}
// CHECK: shape.extent {value = #kk<lead(x, y)>}
// CHECK: shape.extent {value = #kk<lead(x)>}
// CHECK: scf.if
// CHECK: seq.dispatch {{.*}} {access = ["read", "read", "write", "write"]
// CHECK-NOT: seq.dispatch
// CHECK: else
// CHECK: seq.dispatch {{.*}} {access = ["read", "write"]
// CHECK: seq.dispatch {{.*}} {access = ["read", "read", "write"]
