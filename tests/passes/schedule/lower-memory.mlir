// AFTER:
func.func @k(%valid: vector<2xi1>, %at: vector<2xi64>) -> vector<2xf64> attributes {level = "x86-64"} {
  %x = mem.gather %valid, %at, %at : (vector<2xi1>, vector<2xi64>, vector<2xi64>) -> vector<2xf64>
  func.return %x : vector<2xf64>
}
gpu.module {
  func.func @g(%valid: i1, %at: i64) {
    %x = mem.gather %valid, %at, %at : (i1, i64, i64) -> f32
    mem.write %x, %at : f32, i64
    func.return
  }
}
// CHECK: scf.if
// CHECK-COUNT-2: ptr.load {{.*}} -> f64
// CHECK: else
// CHECK: ptr.load {{.*}} -> vector<2xf64>
// CHECK: func.func @g
// CHECK: scf.if %valid
// CHECK: ptr.load {{.*}} {align = 4} : (!llvm.ptr<1>) -> f32
// CHECK: ptr.store {{.*}} : f32, !llvm.ptr<1>
