// AFTER:
module @centre attributes {library = "demo", targets = ["x86-64", "sm_90", "gfx942"]} {
  func.func @centre(%x: tensor<?x?xf32, #kk.shape<m, n>>) -> tensor<?x?xf32, #kk.shape<m, n>> {
    %sum = hlo.reduce %x {axes = [1], identities = [0.0 : f32]} : (tensor<?x?xf32, #kk.shape<m, n>>) -> tensor<?xf32, #kk.shape<m>> {
    ^bb0(%a: f32, %b: f32):
      %c = arith.add %a, %b : f32
      hlo.yield %c : f32
    }
    %wide = hlo.view %sum {index = [#kk<$0>]} : (tensor<?xf32, #kk.shape<m>>) -> tensor<?x?xf32, #kk.shape<m, n>>
    %y = arith.sub %x, %wide : tensor<?x?xf32, #kk.shape<m, n>>
    func.return %y : tensor<?x?xf32, #kk.shape<m, n>>
  }
}
// CHECK: func.func @centre{{.*}} attributes {device = "cpu"}
// CHECK: func.func @centre{{.*}} attributes {device = "gpu"}
// CHECK-NOT: func.func
