// AFTER: fuse sequence specialize-rank specialize-layout assign-devices legalize-to-cpu lower-sequencer lower-to-library-call
module @centre attributes {library = "demo", targets = ["x86-64"]} {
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
// CHECK: ptr.global {linked = true, sym_name = "kk_variant.centre", words = ["centre", 1, 1,
// CHECK: func.func @demo_centre({{.*}}: i64, {{.*}}: i64){{.*}} attributes {exported = true}
// CHECK: llvm.call {{.*}} {callee = "kk_call_flat"}
// CHECK: func.func @_mlir_ciface_demo_centre({{.*}}) attributes {exported = true}
// CHECK: llvm.call {{.*}} {callee = "kk_call_ciface"}
