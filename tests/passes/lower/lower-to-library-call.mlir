// AFTER:
module attributes {targets = ["sm_90", "gfx942"]} {
  func.func @f(%ctx: !ral.context) attributes {device = "gpu"} {
    %zero = arith.constant 0 : i64
    %x = ral.recv_input %zero : (i64) -> !llvm.ptr
    %data = seqll.alloc %zero : (i64) -> !llvm.ptr
    ral.send_output %zero, %x : i64, !llvm.ptr
    func.return
  }
}
// CHECK: func.func @f.cuda
// CHECK: ral.dispatch %ctx, {{%[0-9]+}} {callee = "ral_recv_input___host___i64___ptr", device = "host", has_side_effect = false
// CHECK: ral.dispatch %ctx, {{%[0-9]+}} {callee = "ral_alloc___cuda___i64___ptr", device = "cuda", has_side_effect = true
// CHECK: {callee = "ral_send_output___cuda___i64_ptr___void", device = "cuda", has_side_effect = true
// CHECK: func.func @f.hip
// CHECK: ral_alloc___hip___i64___ptr
