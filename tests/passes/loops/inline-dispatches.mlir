// AFTER:
func.func @rows(%a: memref<?x?xf64, #kk.shape<m, n>>, %p: memref<2xf64>, %total: memref<f64>) attributes {device = "cpu"} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %m = shape.extent {value = #kk<m>} : i64
  scf.for %i = %zero to %m step %one : i64 {
    shape.bind %i {to = #kk<$size0>} : i64
    %row = seq.view %a {index = [#kk<$size0>, #kk<$0>]} : (memref<?x?xf64, #kk.shape<m, n>>) -> memref<?xf64, #kk.shape<n>>
    %sum = seq.view %total {index = []} : (memref<f64>) -> memref<?xf64, #kk.shape<n>>
    seq.dispatch %row, %sum {access = ["read", "write"], reduced = [0]} : (memref<?xf64, #kk.shape<n>>, memref<?xf64, #kk.shape<n>>) -> () {
    ^bb0(%x: f64):
      %s = fuse.reduce %x {identities = [0.0 : f64]} : f64 {
      ^bb0(%u: f64, %v: f64):
        %w = arith.add %u, %v : f64
        hlo.yield %w : f64
      }
      fuse.yield %s : f64
    }
    seq.dispatch %p, %p {access = ["read", "write"], reduced = []} : (memref<2xf64>, memref<2xf64>) -> () {
    ^bb0(%y: f64):
      %z = arith.neg %y : f64
      fuse.yield %z : f64
    }
    scf.yield
  }
  func.return
}
// A row of unknown length is tested.
// CHECK: arith.constant 256 : i64
// CHECK: scf.if
// CHECK: %[[SUM:.*]] = scf.for
// CHECK: memref.load
// CHECK: } {reorders = true}
// CHECK: memref.store %[[SUM]]
// CHECK: } else {
// CHECK: seq.dispatch
// Two elements are unrolled.
// CHECK-NOT: scf.for
// CHECK-COUNT-2: arith.neg
// CHECK-NOT: seq.dispatch
