// AFTER:
func.func @f(%a: memref<?xf64, #kk.shape<n>>, %which: i1) attributes {device = "cpu", level = "x86-64"} {
  %small = seq.alloc_heap : memref<3xf64>
  %large = seq.alloc_heap : memref<3000xf64>
  %passed = scf.if %which -> memref<2xf64> {
    %first = seq.alloc_heap : memref<2xf64>
    scf.yield %first : memref<2xf64>
  } else {
    %second = seq.alloc_heap : memref<2xf64>
    scf.yield %second : memref<2xf64>
  }
  seq.dealloc %small : memref<3xf64>
  seq.dealloc %large : memref<3000xf64>
  func.return
}
// CHECK: seq.alloc_stack {bytes = 24}
// CHECK-COUNT-3: seq.alloc_heap
// CHECK-NOT: memref<3xf64>
// CHECK: seq.dealloc {{.*}} : memref<3000xf64>
