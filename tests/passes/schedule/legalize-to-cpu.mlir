// AFTER: fuse sequence specialize-rank specialize-layout assign-devices
module @centre attributes {library = "demo", targets = ["x86-64", "x86-64-v4"]} {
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
// CHECK: ptr.address_of {target = @centre.kernel0}
// CHECK: seqll.dynamic_dispatch
// CHECK: attributes {level = "x86-64"}
// CHECK: ptr.load {{.*}} -> vector<4xf32>
// CHECK: attributes {level = "x86-64-v4"}
// CHECK: arith.add {{.*}} : vector<16xf32>
// CHECK: vector.shuffle
// CHECK: ptr.global {sym_name = "centre.kernel0"
