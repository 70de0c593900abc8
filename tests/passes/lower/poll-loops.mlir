// AFTER: lower-sequencer
func.func @f(%turns: i64) attributes {device = "cpu", level = "x86-64"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nine = arith.constant 9 : i64
  scf.for %t = %zero to %turns step %one : i64 {
    scf.for %i = %zero to %nine step %one : i64 {
      seq.check %i {message = "short"} : i64
      scf.yield
    }
    scf.for %j = %zero to %turns step %one : i64 {
      seq.check %j {message = "long"} : i64
      scf.yield
    }
    scf.yield
  }
  func.return
}
// CHECK: scf.for
// CHECK: seqll.is_running
// The short loop is paid for by the one around it.
// CHECK: scf.for
// CHECK-NOT: seqll.is_running
// CHECK: seqll.check
// The long one runs in strips.
// CHECK: scf.while
// CHECK: scf.for
// CHECK-NOT: seqll.is_running
// CHECK: seqll.check
// CHECK: seqll.is_running
