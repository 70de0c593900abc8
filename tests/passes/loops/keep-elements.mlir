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
func.func @wraps(%a: memref<?xf64, #kk.shape<n>>, %width: i64, %at: i64, %x: f64) attributes {device = "cpu"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %n = shape.extent {value = #kk<n>} : i64
  %own = seq.alloc_heap : memref<?xf64, #kk.shape<n>>
  %end = arith.add %at, %width : i64
  %starts = arith.ge %at, %zero : (i64, i64) -> i1
  %is_wide = arith.ge %width, %one : (i64, i64) -> i1
  %ends = arith.le %end, %n : (i64, i64) -> i1
  %both = arith.and %starts, %is_wide : i1
  %fits = arith.and %both, %ends : i1
  scf.if %fits {
    scf.for %i = %zero to %n step %one : i64 {
      %beyond = arith.ge %at, %n : (i64, i64) -> i1
      %bad = arith.convert %beyond : (i1) -> i64
      seq.check %bad {message = "the sum may have wrapped"} : (i64) -> ()
      memref.store %x, %own, %at : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
      scf.yield
    }
    scf.yield
  } else {
    scf.yield
  }
  func.return
}
// CHECK: func.func @wraps
// CHECK-NOT: memref.load
// CHECK: seq.check
// CHECK-NEXT: memref.store
