// AFTER:
func.func @f(%a: memref<?xi64, #kk.shape<n>>) attributes {device = "cpu", level = "x86-64"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %back = arith.constant -1 : i64
  %n = shape.extent {value = #kk<n>} : i64
  %least = shape.extent {value = #kk<-n - 1>} : i64
  scf.for %i = %zero to %n step %one : i64 {
    %x = memref.load %a, %i : (memref<?xi64, #kk.shape<n>>, i64) -> i64
    %t0 = arith.lt %x, %n : (i64, i64) -> i1
    %capped = arith.select %t0, %x, %n : (i1, i64, i64) -> i64
    %t1 = arith.gt %least, %capped : (i64, i64) -> i1
    %near = arith.select %t1, %least, %capped : (i1, i64, i64) -> i64
    %t2 = arith.lt %zero, %near : (i64, i64) -> i1
    %below = arith.select %t2, %zero, %near : (i1, i64, i64) -> i64
    %t3 = arith.gt %back, %below : (i64, i64) -> i1
    %sign = arith.select %t3, %back, %below : (i1, i64, i64) -> i64
    %shift = arith.mul %n, %sign : i64
    %start = arith.sub %near, %shift : i64
    memref.store %start, %a, %i : (i64, memref<?xi64, #kk.shape<n>>, i64) -> ()
    scf.yield
  }
  func.return
}
// CHECK: %[[X:.*]] = memref.load
// CHECK: arith.ge {{.*}} : (ui64, ui64) -> i1
// CHECK-NEXT: %[[START:.*]] = scf.if
// CHECK: arith.mul
// CHECK: } else {
// CHECK-NEXT: scf.yield %[[X]]
// CHECK-NEXT: } {rare = true}
// CHECK-NEXT: memref.store %[[START]]
