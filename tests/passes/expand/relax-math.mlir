// AFTER:
module attributes {options = {fast_math = true}} {
  func.func @f(%x: f32, %n: i32) -> (f32, i32) {
    %0 = arith.mul %x, %x : f32
    %1 = arith.mul %n, %n : i32
    func.return %0, %1 : f32, i32
  }
  func.func @sums(%x: f32, %y: f32) -> (f32, f32, f32) {
    %one = arith.constant 1.0 : f32
    %0 = math.tanh %x : f32
    %1 = arith.add %one, %0 : f32
    %2 = math.tanh %y : f32
    %3 = arith.add %2, %one : f32
    func.return %1, %2, %3 : f32, f32, f32
  }
}
// CHECK: arith.mul %x, %x {fast = true} : f32
// CHECK: arith.mul %n, %n : i32
// CHECK-LABEL: @sums
// CHECK-NOT: math.tanh %x
// CHECK: arith.div
// CHECK: [[SHARED:%[0-9]+]] = math.tanh %y
// CHECK-NEXT: arith.add [[SHARED]]
