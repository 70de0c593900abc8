// AFTER: find-dependences
func.func @shift(%a: memref<?xf64, #kk.shape<n>>, %b: memref<?xf64, #kk.shape<n>>) attributes {device = "cpu"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %n = shape.extent {value = #kk<n>} : i64
  scf.for %i = %one to %n step %one : i64 {
    %before = arith.sub %i, %one : i64
    %x = memref.load %a, %before : (memref<?xf64, #kk.shape<n>>, i64) -> f64
    memref.store %x, %b, %i : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
    scf.yield
  }
  func.return
}
// CHECK: scf.parallel {{.*}} {multiple = 64}
// CHECK: scf.for
// CHECK: memref.store
