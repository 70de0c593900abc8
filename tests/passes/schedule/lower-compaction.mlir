// AFTER:
func.func @by_mask(%at: i64, %n: i64) attributes {level = "x86-64-v4"} {
  %bits = mem.pack_truths %at, %n, %n : (i64, i64, i64) -> ui64
  mem.compress %bits, %at, %n, %at, %n, %n {type = "f32"} : ui64, i64, i64, i64, i64, i64
  func.return
}
func.func @by_index(%bits: ui64, %at: i64, %n: i64) attributes {level = "x86-64-v3"} {
  mem.compress %bits, %at, %n, %at, %n, %n {type = "f32"} : ui64, i64, i64, i64, i64, i64
  func.return
}
gpu.module {
  func.func @thread(%bits: ui64, %at: i64, %n: i64) {
    mem.compress %bits, %at, %n, %at, %n, %n {type = "f32"} : ui64, i64, i64, i64, i64, i64
    func.return
  }
}
// CHECK: vector.bits
// CHECK-COUNT-4: vector.compress
// CHECK: arith.trailing_zeros
// CHECK: func.func @by_index
// CHECK-COUNT-8: vector.permute
// CHECK: func.func @thread
// CHECK-NOT: vector
// CHECK: scf.while
// CHECK: mem.write
