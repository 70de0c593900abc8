builtin.module @row_max attributes {options = {max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false}, targets = ["x86-64"]} {
  func.func @row_max(%0: tensor<*xf64, #kk.shape<lead(x), n>>) -> tensor<*xf64, #kk.shape<lead(x)>> attributes {llvm.emit_c_interface = true} {
    %1 = hlo.reduce %0 {axes = [1], identities = [0xFFF0000000000000 : f64]} : (tensor<*xf64, #kk.shape<lead(x), n>>) -> tensor<*xf64, #kk.shape<lead(x)>> {
    ^bb0(%2: f64, %3: f64):
      %4 = math.maximum %2, %3 : f64
      hlo.yield %4 : f64
    }
    func.return %1 : tensor<*xf64, #kk.shape<lead(x)>>
  }
}
