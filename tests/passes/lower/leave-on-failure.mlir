// AFTER: lower-accesses lower-sequencer
func.func @f(%a: memref<?xf64, #kk.shape<n>>, %x: f64, %i: i64) attributes {device = "cpu", level = "x86-64"} {
  seq.check %i {message = "not zero"} : i64
  %t = seq.alloc_heap : memref<?xf64, #kk.shape<n>>
  memref.store %x, %t, %i : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
  func.return
}
// CHECK: seqll.check
// CHECK-NEXT: func.leave
// CHECK: arith.mul_overflows
// CHECK-NEXT: scf.if
// CHECK-NEXT: seqll.compute_range
// CHECK-NEXT: func.leave
// CHECK: seqll.alloc
// CHECK: seqll.has_failed
// CHECK: func.leave
// CHECK: ptr.store
