// AFTER:
func.func @f(%a: memref<?xi64, #kk.shape<n>>, %n: i64) attributes {device = "cpu"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %i = %one to %n step %one : i64 {
    %total = memref.load %a, %zero : (memref<?xi64, #kk.shape<n>>, i64) -> i64
    %x = memref.load %a, %i : (memref<?xi64, #kk.shape<n>>, i64) -> i64
    %sum = arith.add %total, %x : i64
    memref.store %sum, %a, %zero : (i64, memref<?xi64, #kk.shape<n>>, i64) -> ()
    scf.yield
  }
  func.return
}
// CHECK: scf.if
// CHECK-NEXT: %[[FIRST:.*]] = memref.load %a
// CHECK-NEXT: %[[LAST:.*]] = scf.for {{.*}} = %[[FIRST]])
// CHECK-NOT: memref.store
// CHECK: }
// CHECK-NEXT: memref.store %[[LAST]], %a
