// AFTER: assign-devices specialize-rank specialize-layout
module @scale attributes {library = "demo", targets = ["sm_90"]} {
  func.func @scale(%x: memref<?xf32, #kk.shape<n>>, %i: i64, %limit: f32) {
    %first = memref.load %x, %i : (memref<?xf32, #kk.shape<n>>, i64) -> f32
    %square = arith.mul %first, %first : f32
    %twice = arith.add %limit, %limit : f32
    %is_large = arith.gt %square, %twice : (f32, f32) -> i1
    scf.if %is_large {
      %all = seq.view %x {index = [#kk<$0>]} : memref<?xf32, #kk.shape<n>>
      seq.dispatch %all, %square {access = ["write"], reduced = []} : memref<?xf32, #kk.shape<n>>, f32 {
      ^bb0(%value: f32):
        fuse.yield %value : f32
      }
      scf.yield
    } else {
      scf.yield
    }
    func.return
  }
}
// What needs no memory stays on the host.
// CHECK: arith.add %limit, %limit
// CHECK: gpu.launch {{.*}} {kernel = "scalar", threads = 1}
// CHECK: ptr.load
// CHECK: arith.mul
// CHECK: arith.gt
// CHECK: gpu.terminator
// The host reads the condition, but not the square.
// CHECK: seqll.fetch
// CHECK: ptr.load {{.*}} -> i1
// CHECK-NOT: ptr.load
// CHECK: scf.if
// CHECK: [[SQUARE:%[0-9]+]] = gpu.load_at_launch
// CHECK: seq.dispatch_nest {{%[0-9]+}}, [[SQUARE]]
