// AFTER:
func.func @f(%a: i32, %b: i32, %x: f32) -> (i32, f32) {
  %0 = math.maximum %a, %b : i32
  %1 = math.exp %x : f32
  func.return %0, %1 : i32, f32
}
// CHECK: [[GREATER:%[0-9]+]] = arith.gt %a, %b
// CHECK-NEXT: arith.select [[GREATER]], %a, %b
// CHECK-NOT: math.
// CHECK: arith.fma %x,
// CHECK: } {rare = true}
// CHECK-NOT: math.
