// AFTER:
func.func @shift(%a: memref<?xf64, #kk.shape<n>>, %b: memref<?xf64, #kk.shape<n>>) attributes {device = "cpu", level = "x86-64-v3"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %n = shape.extent {value = #kk<n>} : i64
  scf.for %i = %one to %n step %one : i64 {
    %before = arith.sub %i, %one : i64
    %x = memref.load %a, %before : (memref<?xf64, #kk.shape<n>>, i64) -> f64
    memref.store %x, %b, %i : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
    scf.yield
  } {independent = true, may_redo = true}
  func.return
}
// CHECK: seq.stride %a
// CHECK: ptr.load {{.*}} -> vector<8xf64>
// The last turns run under a mask.
// CHECK: %[[MASK:.*]] = arith.lt {{.*}} -> vector<4xi1>
// CHECK: ptr.load %{{.*}}, %[[MASK]]
// CHECK: ptr.store %{{.*}}, %[[MASK]]
// Arrays that are not contiguous take the scalar loop.
// CHECK: memref.load
func.func @own(%a: memref<?xf64, #kk.shape<n>>, %x: f64) attributes {device = "cpu", level = "x86-64-v3"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %n = shape.extent {value = #kk<n>} : i64
  %b = seq.alloc_heap : memref<?xf64, #kk.shape<n>>
  scf.for %i = %zero to %n step %one : i64 {
    memref.store %x, %b, %i : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
    scf.yield
  } {independent = true, may_redo = true}
  func.return
}
// An array that the program has made is contiguous, so nothing is left for a scalar loop.
// CHECK: func.func @own
// CHECK: ptr.store
// CHECK-NOT: memref.store
// CHECK: func.return
