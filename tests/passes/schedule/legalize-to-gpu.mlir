// AFTER: fuse sequence specialize-rank specialize-layout assign-devices
module @centre attributes {library = "demo", targets = ["sm_90"]} {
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
// CHECK: seq.collapse
// CHECK: seqll.nest_size
// CHECK: gpu.launch
// CHECK: gpu.thread_id
// CHECK: gpu.shuffle_xor
// CHECK: gpu.terminator
// CHECK-NOT: seq.dispatch_nest
