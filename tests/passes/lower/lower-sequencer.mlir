// AFTER: fuse sequence specialize-rank specialize-layout assign-devices legalize-to-cpu
module attributes {targets = ["x86-64"]} {
  func.func @reverse(%x: tensor<?xf32, #kk.shape<n>>) -> tensor<?xf32, #kk.shape<n>> {
    %y = hlo.view %x {index = [#kk<n - $0 - 1>]} : tensor<?xf32, #kk.shape<n>>
    func.return %y : tensor<?xf32, #kk.shape<n>>
  }
}
// CHECK: func.func @reverse(%ctx: !ral.context)
// CHECK: [[X:%[0-9]+]] = ral.recv_input
// CHECK: [[STRIDE:%[0-9]+]] = seqll.stride [[X]]
// CHECK: [[Y:%[0-9]+]] = seqll.output
// CHECK: [[OFFSET:%[0-9]+]] = seqll.compute_offset {{%[0-9]+}}, [[STRIDE]]
// CHECK-NEXT: ptr.advance {{%[0-9]+}}, [[OFFSET]]
// CHECK: seqll.collapse
// CHECK: ral.send_output {{%[0-9]+}}, [[Y]]
// CHECK-NOT: memref
