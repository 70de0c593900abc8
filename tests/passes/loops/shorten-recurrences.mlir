// AFTER:
func.func @f(%row: memref<?xi64, #kk.shape<n>>, %a: i64, %b: i64) attributes {device = "cpu"} {
  %one = arith.constant 1 : i64
  %n = shape.extent {value = #kk<n>} : i64
  scf.for %j = %one to %n step %one : i64 {
    %before = arith.sub %j, %one : i64
    %left = memref.load %row, %before : (memref<?xi64, #kk.shape<n>>, i64) -> i64
    %0 = arith.lt %left, %a : (i64, i64) -> i1
    %1 = arith.select %0, %left, %a : (i1, i64, i64) -> i64
    %2 = arith.gt %1, %b : (i64, i64) -> i1
    %3 = arith.select %2, %b, %1 : (i1, i64, i64) -> i64
    memref.store %3, %row, %j : (i64, memref<?xi64, #kk.shape<n>>, i64) -> ()
    scf.yield
  }
  func.return
}
// CHECK: %[[FIRST:.*]] = scf.if
// CHECK: memref.load
// CHECK: iter_args(%[[LEFT:.*]] = %[[FIRST]])
// CHECK-NOT: memref.load
// CHECK: %[[OTHERS:.*]] = arith.select %{{.*}}, %b, %a
// CHECK: %[[NEW:.*]] = arith.select %{{.*}}, %[[OTHERS]], %[[LEFT]]
// CHECK: scf.yield %[[NEW]]
