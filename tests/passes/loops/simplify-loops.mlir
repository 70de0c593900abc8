// AFTER:
func.func @f(%a: memref<?x?xf64, #kk.shape<m, n>>, %k: i64) attributes {device = "cpu"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  %end = scf.for %i = %zero to %k step %one iter_args(%at = %k) -> i64 : i64 {
    shape.bind %i {to = #kk<$size0>} : i64
    %row = seq.view %a {index = [#kk<$size0>, #kk<$0>]} : (memref<?x?xf64, #kk.shape<m, n>>) -> memref<?xf64, #kk.shape<n>>
    scf.for %j = %zero to %two step %one : i64 {
      %x = memref.load %row, %j : (memref<?xf64, #kk.shape<n>>, i64) -> f64
      memref.store %x, %row, %at : (f64, memref<?xf64, #kk.shape<n>>, i64) -> ()
      scf.yield
    }
    %next = arith.add %at, %two : i64
    scf.yield %next : i64
  }
  func.return
}
// CHECK: scf.for %[[I:.*]] = {{.*}} : i64 {
// CHECK-NOT: shape.bind
// CHECK: %[[TWICE:.*]] = arith.mul %[[I]]
// CHECK: %[[AT:.*]] = arith.add %k, %[[TWICE]]
// CHECK-NOT: scf.for
// CHECK-COUNT-2: memref.store {{.*}}, %a, %[[I]], %[[AT]]
