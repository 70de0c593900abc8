// AFTER:
module attributes {options = {fast_math = true}} {
  func.func @f(%x: f32, %n: i32) -> (f32, i32) {
    %0 = arith.mul %x, %x : f32
    %1 = arith.mul %n, %n : i32
    func.return %0, %1 : f32, i32
  }
}
// CHECK: arith.mul %x, %x {fast = true} : f32
// CHECK: arith.mul %n, %n : i32
