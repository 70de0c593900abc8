// AFTER:
func.func @f(%a: memref<?xf64, #kk.shape<n>>, %i: i64, %x: f64) attributes {device = "cpu", level = "x86-64"} {
  %zero = arith.constant 0 : i64
  %n = shape.extent {value = #kk<n>} : i64
  %least = shape.extent {value = #kk<-n>} : i64
  %below = arith.lt %i, %least : (i64, i64) -> i1
  %above = arith.ge %i, %n : (i64, i64) -> i1
  %outside = arith.or %below, %above : i1
  %is_bad = arith.convert %outside : (i1) -> i64
  seq.check %is_bad {message = "out of range"} : i64
  %is_negative = arith.lt %i, %zero : (i64, i64) -> i1
  %from_end = arith.add %i, %n : i64
  %at = arith.select %is_negative, %from_end, %i : (i1, i64, i64) -> i64
  memref.store %x, %a, %at : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
  func.return
}
// CHECK: arith.ge {{.*}} : (ui64, ui64) -> i1
// CHECK: %[[AT:.*]] = scf.if
// CHECK: seq.check
// CHECK: arith.select
// CHECK: } else {
// CHECK-NEXT: scf.yield %i
// CHECK-NEXT: } {rare = true}
// CHECK-NEXT: memref.store %x, %a, %[[AT]]
