// AFTER:
func.func @fill(%data: !llvm.ptr<1>, %slot: !llvm.ptr<1>, %blocks: i64) attributes {device = "gpu"} {
  gpu.launch %blocks {kernel = "before", threads = 64} : i64 {
    gpu.terminator
  }
  %verdict = seqll.own_verdict {is_awaited = true} : () -> !llvm.ptr
  %value = gpu.load_at_launch %slot : (!llvm.ptr<1>) -> f32
  gpu.launch %blocks {kernel = "after", threads = 64} : i64 {
    ptr.store %value, %data : f32, !llvm.ptr<1>
    gpu.terminator
  }
  func.return
}
// CHECK: kernel = "before"
// CHECK-NEXT: gpu.terminator
// CHECK-NOT: gpu.load_at_launch
// CHECK: kernel = "after"
// CHECK: func.leave
// CHECK: [[VALUE:%[0-9]+]] = ptr.load %slot
// CHECK-NEXT: ptr.store [[VALUE]], %data
// CHECK: seqll.fetch
// CHECK-NEXT: func.return
