// AFTER:
func.func @f(%x: tensor<?x?xf32, #kk.shape<m, n>>) -> (tensor<?x?xf32, #kk.shape<m, n>>, tensor<?x?xf32, #kk.shape<m, n>>) {
  %t = hlo.view %x {index = [#kk<$1>, #kk<$0>]} : (tensor<?x?xf32, #kk.shape<m, n>>) -> tensor<?x?xf32, #kk.shape<n, m>>
  %back = hlo.view %t {index = [#kk<$1>, #kk<$0>]} : (tensor<?x?xf32, #kk.shape<n, m>>) -> tensor<?x?xf32, #kk.shape<m, n>>
  %two = arith.constant 2.0 : f32
  %twos = hlo.splat %two : (f32) -> tensor<?x?xf32, #kk.shape<m, n>>
  %fours = arith.add %twos, %twos : tensor<?x?xf32, #kk.shape<m, n>>
  %sixes = arith.add %fours, %twos : tensor<?x?xf32, #kk.shape<m, n>>
  %quarter = arith.div %back, %fours : tensor<?x?xf32, #kk.shape<m, n>>
  %sixth = arith.div %back, %sixes : tensor<?x?xf32, #kk.shape<m, n>>
  func.return %quarter, %sixth : tensor<?x?xf32, #kk.shape<m, n>>, tensor<?x?xf32, #kk.shape<m, n>>
}
// CHECK-NOT: hlo.view
// CHECK: arith.constant 6.0
// CHECK: arith.constant 0.25
// CHECK: arith.mul %x,
// A sixth is not exact, so this division stays.
// CHECK: arith.div %x,

func.func @rounded(%x: f64) -> (f64) {
  %whole = math.rint %x : f64
  %integer = arith.convert %whole : (f64) -> i64
  %again = arith.convert %integer : (i64) -> f64
  func.return %again : f64
}
// CHECK: math.rint
// CHECK-NOT: arith.convert
// CHECK: arith.add %whole,
