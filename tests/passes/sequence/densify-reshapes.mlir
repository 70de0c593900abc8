// AFTER:
func.func @f(%x: memref<2x3xf32>) -> memref<3x2xf32> {
  %y = seq.output {index = 0} : memref<3x2xf32>
  %from = seq.reshape %x : (memref<2x3xf32>) -> memref<6xf32>
  %to = seq.reshape %y {written = true} : (memref<3x2xf32>) -> memref<6xf32>
  %again = seq.reshape %from : (memref<6xf32>) -> memref<6x1xf32>
  func.return %y : memref<3x2xf32>
}
// CHECK: seq.is_dense %x
// CHECK-NEXT: [[X:%[0-9]+]] = scf.if
// CHECK-NEXT: scf.yield %x
// CHECK: seq.alloc_heap
// CHECK: seq.dispatch
// CHECK: %from = seq.reshape [[X]]
// CHECK-NEXT: seq.is_dense %y
// CHECK-NEXT: [[Y:%[0-9]+]] = scf.if
// CHECK-NOT: seq.dispatch
// CHECK: %to = seq.reshape [[Y]]
// CHECK-NEXT: %again = seq.reshape %from
// CHECK: scf.if
// CHECK-NEXT: seq.view [[Y]]
// CHECK-NEXT: seq.view %y
// CHECK-NEXT: seq.dispatch
