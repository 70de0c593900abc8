// AFTER:
builtin.module @f attributes {library = "t", options = {max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false, weights = "f32"}, platform = "linux", targets = ["x86-64"]} {
  func.func @f(%x: tensor<?xf32, #kk.shape<n>>) -> tensor<f32> attributes {parameters = ["x"]} {
    %two = arith.constant 2.0 : f32
    %twos = hlo.splat %two : (f32) -> tensor<?xf32, #kk.shape<n>>
    %root = arith.sqrt %x : tensor<?xf32, #kk.shape<n>>
    %half = arith.div %root, %twos : tensor<?xf32, #kk.shape<n>>
    %least = hlo.reduce %half {axes = [0], identities = [0x7F800000 : f32]} : (tensor<?xf32, #kk.shape<n>>) -> tensor<f32> {
    ^bb0(%a: f32, %b: f32):
      %c = math.minimum %a, %b : f32
      hlo.yield %c : f32
    }
    func.return %least : tensor<f32>
  }
  // CHECK: %[[LEAST:.*]] = hlo.reduce %x
}
// CHECK: %[[ROOT:.*]] = arith.sqrt %[[LEAST]]
// CHECK: arith.div %[[ROOT]]
