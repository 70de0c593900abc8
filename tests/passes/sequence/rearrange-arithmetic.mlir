// AFTER: fuse relax-math sequence
module attributes {options = {fast_math = true}} {
  func.func @f(%x: tensor<?x?xf32, #kk.shape<m, n>>, %s: tensor<?xf32, #kk.shape<m>>) -> tensor<?x?xf32, #kk.shape<m, n>> {
    %wide = hlo.view %s {index = [#kk<$0>]} : (tensor<?xf32, #kk.shape<m>>) -> tensor<?x?xf32, #kk.shape<m, n>>
    %0 = arith.div %x, %wide : tensor<?x?xf32, #kk.shape<m, n>>
    %1 = arith.mul %0, %x : tensor<?x?xf32, #kk.shape<m, n>>
    %y = arith.add %1, %x : tensor<?x?xf32, #kk.shape<m, n>>
    func.return %y : tensor<?x?xf32, #kk.shape<m, n>>
  }
}
// Only a row's reciprocal is divided for, and LLVM is given no liberty.
// CHECK: [[ONE:%[0-9]+]] = arith.constant 1.0
// CHECK-NEXT: [[RECIPROCAL:%[0-9]+]] = arith.div [[ONE]], %{{[0-9]+}} : f32
// CHECK-NEXT: [[SQUARE:%[0-9]+]] = arith.mul [[X:%[0-9]+]], %{{[0-9]+}} : f32
// CHECK-NEXT: arith.fma [[SQUARE]], [[RECIPROCAL]], [[X]] : f32
