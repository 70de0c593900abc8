// AFTER:
builtin.module attributes {options = {jit = ["f64"]}} {
  func.func @deferred(%y: tensor<4xf64>, %unused: f32, %x: tensor<4xf64>) -> tensor<4xf64> {
    %0 = arith.sub %x, %y : tensor<4xf64>
    shape.assert {message = "too short", value = #kk<1>}
    %1 = math.exp %0 : tensor<4xf64>
    func.return %1 : tensor<4xf64>
  }
  func.func @ahead(%x: tensor<4xf32>) -> tensor<4xf32> {
    %0 = math.exp %x : tensor<4xf32>
    func.return %0 : tensor<4xf32>
  }
}

// CHECK-LABEL: func.func @deferred
// CHECK-NEXT: shape.assert
// CHECK-NEXT: [[CALLABLE:%\w+]] = jit.compile
// CHECK-NEXT: ^bb0(%y: tensor<4xf64>, %unused: f32, %x: tensor<4xf64>):
// CHECK-NEXT: arith.sub %x, %y
// CHECK-NEXT: [[EXP:%\w+]] = math.exp
// CHECK-NEXT: jit.yield [[EXP]]
// CHECK: [[RESULT:%\w+]] = jit.execute [[CALLABLE]], %y, %unused, %x
// CHECK-NEXT: func.return [[RESULT]]

// CHECK-LABEL: func.func @ahead
// CHECK-NOT: jit.
// CHECK: math.exp %x
