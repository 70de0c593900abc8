// AFTER:
module attributes {targets = ["sm_80", "sm_90"]} {
  gpu.module {
    func.func @k(%x: f64) attributes {threads = 64} {
      %thread = gpu.thread_id : i32
      %wave = gpu.subgroup_size : i32
      gpu.barrier
      %y = gpu.shuffle_xor %x, %thread : (f64, i32) -> f64
      func.return
    }
  }
}
// CHECK: gpu.module attributes {targets = ["sm_80", "sm_90"]}
// CHECK: llvm.nvvm.read.ptx.sreg.tid.x
// CHECK: arith.constant 32 : i32
// CHECK: llvm.nvvm.barrier.cta.sync.aligned.all
// CHECK-COUNT-2: llvm.nvvm.shfl.sync.bfly.i32
// CHECK-NOT: gpu.
