// AFTER:
func.func @f(%x: memref<?xf32, #kk.shape<n>>, %turns: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %turns step %c1 : i64 {
    %like_x = seq.alloc_heap : memref<?xf32, #kk.shape<n>>
    %square = seq.alloc_heap : memref<?x?xf32, #kk.shape<n, n>>
    %small = seq.alloc_heap : memref<3xf32>
    %element = memref.load %x, %i : (memref<?xf32, #kk.shape<n>>, i64) -> f32
    seq.dealloc %like_x : memref<?xf32, #kk.shape<n>>
    seq.dealloc %square : memref<?x?xf32, #kk.shape<n, n>>
    seq.dealloc %small : memref<3xf32>
    scf.yield
  }
  func.return
}
// CHECK: seq.alloc_heap : memref<?xf32, #kk.shape<n>>
// CHECK-NEXT: arith.lt %c0, %turns
// CHECK: shape.bind
// CHECK-NEXT: seq.alloc_heap : memref<?x?xf32, #kk.shape<$size0, n>>
// CHECK: scf.for
// CHECK-NEXT: %small = seq.alloc_heap
// CHECK: seq.dealloc %small
// CHECK-NEXT: scf.yield
// CHECK: seq.dealloc
// CHECK-NEXT: seq.dealloc
