// AFTER:
func.func @f(%a: memref<?xf64, #kk.shape<n>>, %k: i64) attributes {device = "cpu"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %n = shape.extent {value = #kk<n>} : i64
  scf.for %i = %zero to %k step %one : i64 {
    %before = arith.sub %i, %one : i64
    %beyond = arith.ge %i, %n : (i64, i64) -> i1
    %bad = arith.convert %beyond : (i1) -> i64
    seq.check %bad {message = "out of range"} : (i64) -> ()
    %again = arith.ge %before, %n : (i64, i64) -> i1
    %worse = arith.convert %again : (i1) -> i64
    seq.check %worse {message = "follows from the first"} : (i64) -> ()
    %negative = arith.lt %before, %zero : (i64, i64) -> i1
    %from_end = arith.add %before, %n : i64
    %at = arith.select %negative, %from_end, %before : (i1, i64, i64) -> i64
    %x = memref.load %a, %at : (memref<?xf64, #kk.shape<n>>, i64) -> f64
    memref.store %x, %a, %i : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
    scf.yield
  }
  func.return
}
// CHECK: scf.if
// CHECK: seq.check {{.*}}"out of range"
// CHECK-NOT: seq.check
// CHECK: } {fallback = true}
// CHECK-NOT: seq.check
// The first turn is sure to count from the end.
// CHECK: arith.select
// CHECK: } {rare = true}
