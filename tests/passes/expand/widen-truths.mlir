// AFTER: fuse
func.func @f(%x: tensor<40xf64>, %y: tensor<40xf64>) -> (tensor<i1>) {
  %t = arith.gt %x, %y : (tensor<40xf64>, tensor<40xf64>) -> tensor<40xi1>
  %any = hlo.reduce %t {axes = [0], identities = [0 : i1]} : (tensor<40xi1>) -> tensor<i1> {
  ^bb0(%a: i1, %b: i1):
    %either = arith.or %a, %b : i1
    hlo.yield %either : i1
  }
  func.return %any : tensor<i1>
}
// CHECK: fuse.reduce
// CHECK: arith.or {{.*}} : i64
// CHECK: arith.ne
