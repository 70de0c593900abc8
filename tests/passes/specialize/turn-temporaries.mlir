// AFTER: fuse sequence
builtin.module @f attributes {library = "t", options = {max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false, weights = "f32"}, platform = "linux", targets = ["x86-64"]} {
  func.func @f(%x: tensor<500xf32>) -> tensor<500xf32> attributes {device = "cpu", parameters = ["x"]} {
    %0 = hlo.empty : tensor<500x2xf32>
    %1 = hlo.update %0, %x {index = [#kk<$0>, #kk<0>]} : (tensor<500x2xf32>, tensor<500xf32>) -> tensor<500x2xf32>
    %2 = hlo.update %1, %x {index = [#kk<$0>, #kk<1>]} : (tensor<500x2xf32>, tensor<500xf32>) -> tensor<500x2xf32>
    %3 = hlo.view %2 {index = [#kk<$0>, #kk<1>]} : (tensor<500x2xf32>) -> tensor<500xf32>
    %4 = arith.neg %3 : tensor<500xf32>
    func.return %4 : tensor<500xf32>
  }
}
// CHECK: %[[TURNED:.*]] = seq.alloc_heap {turned_below = 48}
// CHECK: seq.view %[[TURNED]] {{.*}}is_turned = true
