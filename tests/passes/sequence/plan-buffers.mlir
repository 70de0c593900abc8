// AFTER:
func.func @f(%x: memref<4xf32>) -> memref<4xf32> {
  %y = seq.output {index = 0} : memref<4xf32>
  %a = seq.alloc_heap : memref<4xf32>
  seq.dispatch %x, %a {access = ["read", "write"], reduced = []} : memref<4xf32>, memref<4xf32> {
  ^bb0(%e: f32):
    fuse.yield %e : f32
  }
  %b = seq.alloc_heap : memref<4xf32>
  seq.dispatch %a, %b {access = ["read", "write"], reduced = []} : memref<4xf32>, memref<4xf32> {
  ^bb0(%e: f32):
    fuse.yield %e : f32
  }
  %c = seq.alloc_heap : memref<4xf32>
  seq.dispatch %b, %c {access = ["read", "write"], reduced = []} : memref<4xf32>, memref<4xf32> {
  ^bb0(%e: f32):
    fuse.yield %e : f32
  }
  seq.dispatch %c, %y {access = ["read", "write"], reduced = []} : memref<4xf32>, memref<4xf32> {
  ^bb0(%e: f32):
    fuse.yield %e : f32
  }
  func.return %y : memref<4xf32>
}
// CHECK: seq.dispatch %a, %b
// CHECK-NOT: seq.alloc_heap
// CHECK: seq.dispatch %b, %a
// CHECK: seq.dealloc %b
// CHECK-NEXT: seq.dispatch %a, %y
// CHECK: seq.dealloc %a
