// AFTER: order-memory simplify fuse sequence plan-buffers assign-devices
module @f attributes {library = "demo", targets = ["x86-64"]} {
  func.func @f(%a: tensor<8x8xf32>, %b: tensor<8x8xf32>) -> tensor<8x8xf32> {
    %c = memref.of %a : (tensor<8x8xf32>) -> memref<8x8xf32>
    %old = memref.read %c : (memref<8x8xf32>) -> tensor<8x8xf32>
    %product = hlo.matmul %a, %b : tensor<8x8xf32>
    %less = arith.sub %old, %product : tensor<8x8xf32>
    memref.assign %c, %less : memref<8x8xf32>, tensor<8x8xf32>
    %now = memref.read %c : (memref<8x8xf32>) -> tensor<8x8xf32>
    %of_itself = hlo.matmul %now, %b : tensor<8x8xf32>
    %more = arith.add %now, %of_itself : tensor<8x8xf32>
    memref.assign %c, %more : memref<8x8xf32>, tensor<8x8xf32>
    %y = memref.read %c : (memref<8x8xf32>) -> tensor<8x8xf32>
    func.return %y : tensor<8x8xf32>
  }
}
// CHECK: seq.matmul %a, %b, {{.*}} {adds = -1}
// CHECK-NOT: adds
// CHECK: arith.add
