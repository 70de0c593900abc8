// AFTER: lower-sequencer
func.func @f(%a: memref<?xf64, #kk.shape<n>>, %turns: i64) attributes {device = "cpu", level = "x86-64"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %n = shape.extent {value = #kk<n>} : i64
  scf.for %t = %zero to %turns step %one : i64 {
    scf.for %i = %zero to %n step %one : i64 {
      seq.check %i {message = "bounded"} : i64
      scf.yield
    }
    scf.for %j = %zero to %turns step %one : i64 {
      seq.check %j {message = "unbounded"} : i64
      scf.yield
    }
    scf.yield
  }
  scf.for %k = %zero to %turns step %one : i64 {
    seq.check %k {message = "alone"} : i64
    scf.yield
  }
  func.return
}
// CHECK: scf.for
// CHECK-COUNT-2: seqll.is_running
// CHECK: scf.for
// CHECK-NOT: seqll.is_running
// CHECK: seqll.check
// CHECK: scf.for
// CHECK: seqll.is_running
// CHECK: seqll.check
// CHECK: scf.while
// CHECK: scf.for
// CHECK-NOT: seqll.is_running
// CHECK: seqll.check
// CHECK: seqll.is_running
