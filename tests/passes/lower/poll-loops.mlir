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
func.func @rows(%turns: i64) attributes {device = "cpu", level = "x86-64"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %t = %zero to %turns step %one : i64 {
    scf.for %j = %zero to %turns step %one : i64 {
      seq.check %j {message = "row"} : i64
      scf.yield
    } {stays_scalar = true}
    scf.yield
  }
  func.return
}
// A routine's innermost loop pays for all its turns at once, and does not poll.
// CHECK: func.func @rows
// CHECK: seqll.is_running
// CHECK-NOT: scf.while
// CHECK: arith.mul
// CHECK: ptr.store
// CHECK: scf.for
// CHECK-NOT: seqll.is_running
// CHECK: func.return
