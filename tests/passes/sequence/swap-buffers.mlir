// AFTER:
func.func @f(%turns: i64) -> memref<999xf32> {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %state = seq.output {index = 0} : memref<999xf32>
  scf.for %i = %c0 to %turns step %c1 : i64 {
    %next = seq.alloc_heap : memref<999xf32>
    %reversed = seq.view %state {index = [#kk<-$0 + 998>]} : (memref<999xf32>) -> memref<999xf32>
    seq.dispatch %reversed, %next {access = ["read", "write"], reduced = []} : memref<999xf32>, memref<999xf32> {
    ^bb0(%e: f32):
      fuse.yield %e : f32
    }
    seq.dispatch %next, %state {access = ["read", "write"], reduced = []} : memref<999xf32>, memref<999xf32> {
    ^bb0(%e: f32):
      fuse.yield %e : f32
    }
    seq.dealloc %next : memref<999xf32>
    scf.yield
  }
  func.return %state : memref<999xf32>
}
// CHECK: [[SPARE:%[0-9]+]] = seq.alloc_heap
// CHECK-NEXT: [[LAST:%[0-9]+]], {{.*}} iter_args([[NOW:%[0-9]+]] = %state, [[NEXT:%[0-9]+]] = [[SPARE]])
// CHECK-NEXT: [[REVERSED:%[a-z0-9]+]] = seq.view [[NOW]]
// CHECK-NEXT: seq.dispatch [[REVERSED]], [[NEXT]]
// CHECK-NOT: seq.dispatch
// CHECK: scf.yield [[NEXT]], [[NOW]]
// CHECK: seq.view [[LAST]]
// CHECK: seq.dispatch
// CHECK: seq.dealloc [[SPARE]]
