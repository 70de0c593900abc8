// AFTER:
builtin.module @f attributes {library = "t", options = {max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false, weights = "f32"}, platform = "linux", targets = ["x86-64"]} {
  func.func @f(%x: memref<?xf32, #kk.shape<n>>, %steps: i64) attributes {imperative = true, parameters = ["x", "steps"], written = [0]} {
    %0 = arith.constant 0 : i64
    %1 = arith.constant 1 : i64
    scf.for %2 = %0 to %steps step %1 : i64 {
      %3 = seq.view %x {index = [#kk<$0>]} : memref<?xf32, #kk.shape<n>>
      seq.dispatch %3, %3 {access = ["read", "write"], reduced = []} : memref<?xf32, #kk.shape<n>>, memref<?xf32, #kk.shape<n>> {
      ^bb0(%4: f32):
        %5 = arith.mul %4, %4 : f32
        fuse.yield %5 : f32
      }
      scf.yield
    }
    func.return
  }
}
// CHECK-NOT: scf.for
// CHECK: seq.dispatch {{.*}} reduced = [1]
// CHECK-NEXT: ^bb0(%[[FIRST:.*]]: f32):
// CHECK-NEXT: %[[BEFORE:.*]] = fuse.previous %[[FIRST]]
// CHECK-NEXT: %[[NOW:.*]] = arith.mul %[[BEFORE]], %[[BEFORE]]
// CHECK-NEXT: %[[LAST:.*]] = fuse.carry %[[BEFORE]], %[[NOW]]
// CHECK-NEXT: fuse.yield %[[LAST]]
