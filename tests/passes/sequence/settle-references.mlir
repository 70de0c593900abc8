// AFTER:
func.func @f(%turns: i64) -> memref<99xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %result = seq.output {index = 0} : memref<99xf32>
  %first = seq.alloc_heap : memref<99xf32>
  %last = scf.for %i = %c0 to %turns step %c1 iter_args(%state = %first) -> memref<99xf32> : i64 {
    %next = seq.alloc_heap : memref<99xf32>
    seq.dispatch %state, %next {access = ["read", "write"], reduced = []} : memref<99xf32>, memref<99xf32> {
    ^bb0(%e: f32):
      %n = arith.neg %e : f32
      fuse.yield %n : f32
    }
    scf.yield %next : memref<99xf32>
  }
  seq.dispatch %last, %result {access = ["read", "write"], reduced = []} : memref<99xf32>, memref<99xf32> {
  ^bb0(%e: f32):
    fuse.yield %e : f32
  }
  func.return %result : memref<99xf32>
}
// CHECK-NOT: iter_args
// CHECK: seq.dispatch %first, %next
// CHECK: [[FROM:%[0-9]+]] = seq.view %next
// CHECK: [[TO:%[0-9]+]] = seq.view %first
// CHECK: seq.dispatch [[FROM]], [[TO]]
// CHECK: seq.dispatch %first, %result
