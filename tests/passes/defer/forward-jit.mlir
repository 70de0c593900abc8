// AFTER: cluster-jit pack-jit
builtin.module attributes {options = {jit = true}} {
  func.func @f(%x: tensor<4xf64>) -> (tensor<4xf64>, tensor<4xi1>) {
    %0 = math.isnan %x : (tensor<4xf64>) -> tensor<4xi1>
    func.return %x, %0 : tensor<4xf64>, tensor<4xi1>
  }
}

// CHECK: [[CALLABLE:%\w+]] = jit.compile_from_str
// CHECK-NEXT: jit.check_output {index = 0, type = tensor<4xf64>}
// CHECK-NEXT: jit.check_output {index = 1, type = tensor<4xi1>}
// CHECK-NEXT: jit.execute [[CALLABLE]] : !jit.callable
// CHECK-NEXT: func.return{{$}}
