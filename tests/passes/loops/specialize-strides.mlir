// AFTER: lower-accesses
func.func @f(%a: memref<?xf64, #kk.shape<n>>, %n: i64) attributes {device = "cpu", level = "x86-64"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %dense = seq.alloc_heap : memref<?xf64, #kk.shape<n>>
  scf.for %i = %zero to %n step %one : i64 {
    %x = memref.load %a, %i : (memref<?xf64, #kk.shape<n>>, i64) -> f64
    memref.store %x, %dense, %i : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
    scf.yield
  }
  func.return
}
// CHECK: seq.stride %a
// CHECK-NOT: seq.stride
// CHECK: scf.if
// CHECK: scf.for
// CHECK: seq.stride %a
// CHECK: } else {
// CHECK: scf.for
// CHECK-NOT: seq.stride %a
// CHECK: } {rare = true}
