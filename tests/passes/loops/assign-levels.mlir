// AFTER:
module @f attributes {targets = ["x86-64", "x86-64-v3", "sm_90"]} {
  func.func @f(%a: memref<f64>) attributes {device = "cpu"} {
    %x = memref.load %a : (memref<f64>) -> f64
    %fused = arith.has {feature = "fma"} : i1
    %y = scf.if %fused -> f64 {
      %0 = arith.exact_fma %x, %x, %x : f64
      scf.yield %0 : f64
    } else {
      %1 = arith.mul %x, %x : f64
      scf.yield %1 : f64
    }
    memref.store %y, %a : (f64, memref<f64>) -> ()
    func.return
  }
  func.func @f() attributes {device = "gpu"} {
    %rounds = arith.has {feature = "rounding"} : i1
    %bad = arith.convert %rounds : (i1) -> i64
    seq.check %bad {message = "rounds"} : i64
    func.return
  }
}
// CHECK: attributes {device = "cpu", level = "x86-64"}
// CHECK-NOT: arith.exact_fma
// CHECK: arith.mul
// CHECK: attributes {device = "cpu", level = "x86-64-v3"}
// CHECK: arith.exact_fma
// CHECK-NOT: arith.mul
// CHECK: attributes {device = "gpu"}
// CHECK: arith.constant 0 : i1
