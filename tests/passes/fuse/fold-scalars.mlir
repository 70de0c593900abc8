// AFTER:
func.func @f(%n: i64, %out: memref<i64>) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %no = arith.constant false
  %done, %total, %unused = scf.for %i = %c0 to %n step %c1 iter_args(%flag = %no, %sum = %c0, %count = %c0) -> (i1, i64, i64) : i64 {
    shape.bind %i {to = #kk<$size0>} : i64
    %next = scf.if %flag -> i64 {
      scf.yield %sum : i64
    } else {
      %term = shape.extent {value = #kk<$size0>} : i64
      %more = arith.add %sum, %term : i64
      scf.yield %more : i64
    }
    %counted = arith.add %count, %c1 : i64
    scf.yield %flag, %next, %counted : i1, i64, i64
  } {breaks = true}
  memref.store %total, %out : i64, memref<i64>
  func.return
}
// CHECK: %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> i64 : i64 {
// CHECK-NEXT: %more = arith.add %sum, %i
// CHECK-NEXT: scf.yield %more
// CHECK-NOT: breaks
// CHECK: memref.store %total
