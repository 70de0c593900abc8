// AFTER:
func.func @f(%a: memref<?xf64, #kk.shape<n>>, %b: memref<?xf64, #kk.shape<n>>, %c: memref<?xf64, #kk.shape<n>>, %i: i64, %which: i1) attributes {device = "cpu", level = "x86-64"} {
  %either = scf.if %which -> memref<?xf64, #kk.shape<n>> {
    scf.yield %a : memref<?xf64, #kk.shape<n>>
  } else {
    scf.yield %b : memref<?xf64, #kk.shape<n>>
  }
  %x = memref.load %c, %i : (memref<?xf64, #kk.shape<n>>, i64) -> f64
  memref.store %x, %either, %i : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
  memref.store %x, %b, %i : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
  func.return
}
// CHECK: %[[DATA:.*]] = seq.data %c
// CHECK: %[[STRIDE:.*]] = seq.stride %c {axis = 0}
// CHECK: %[[OFFSET:.*]] = arith.mul %i, %[[STRIDE]]
// CHECK: %[[AT:.*]] = ptr.advance %[[DATA]], %[[OFFSET]]
// CHECK: ptr.load %[[AT]] {alias_class = 1}
// CHECK-COUNT-2: ptr.store {{.*}} {alias_class = 2}
