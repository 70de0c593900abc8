// AFTER: fuse sequence
module @f attributes {library = "demo", targets = ["x86-64"]} {
  func.func @f(%a: tensor<8x8xf32>, %b: tensor<8x8xf32>) -> tensor<8x8xf32> {
    %first = hlo.matmul %a, %b : tensor<8x8xf32>
    %second = hlo.matmul %first, %b : tensor<8x8xf32>
    %y = arith.add %second, %a : tensor<8x8xf32>
    func.return %y : tensor<8x8xf32>
  }
  func.func @turned(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
    %product = hlo.matmul %a, %a : tensor<8x8xf32>
    %y = hlo.view %product {index = [#kk<$1>, #kk<$0>]} : tensor<8x8xf32>
    func.return %y : tensor<8x8xf32>
  }
}
// CHECK: [[Y:%[0-9a-z]+]] = seq.output
// CHECK: [[FIRST:%[0-9a-z]+]] = seq.alloc_heap
// CHECK-NEXT: seq.matmul %a, %b, [[FIRST]]
// CHECK-NEXT: scf.yield
// CHECK-NOT: seq.alloc_heap
// CHECK: [[HOME:%[0-9]+]] = seq.view [[Y]]
// CHECK-NEXT: [[PRODUCT:%[0-9]+]] = seq.view [[HOME]]
// CHECK-NEXT: seq.matmul [[FIRST]], %b, [[PRODUCT]]
// CHECK-NEXT: seq.dispatch {{.*}}[[HOME]], {{.*}}[[HOME]] {access
// CHECK-LABEL: @turned
// CHECK-NOT: seq.alloc_heap
// CHECK: seq.view {{.*}}[#kk<$1>, #kk<$0>]
// CHECK: seq.matmul
// CHECK-NOT: seq.dispatch
