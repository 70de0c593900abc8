// AFTER: lower-sequencer
func.func @f(%n: i64, %scale: i64) attributes {device = "cpu", level = "x86-64"} {
  %zero = arith.constant 0 : i64
  %total = scf.parallel %zero, %n, %scale, %zero : i64 {
  ^bb0(%low: i64, %high: i64):
    %count = arith.sub %high, %low : i64
    %part = arith.mul %count, %scale : i64
    scf.yield %part : i64
  } {
  ^bb0(%so_far: i64, %next: i64):
    %sum = arith.xor %so_far, %next : i64
    scf.yield %sum : i64
  }
  seq.check %total {message = "not zero"} : i64
  func.return
}
// CHECK: seqll.least_shared_work
// CHECK: %[[CHUNKS:.*]] = scf.if
// CHECK: llvm.call {{.*}} {callee = "f.chunk0.x86-64"}
// CHECK: } else {
// CHECK: seqll.run_chunks
// CHECK: scf.for {{.*}} to %[[CHUNKS]]
// CHECK: arith.xor
// CHECK: func.func @"f.chunk0.x86-64"
// CHECK: ptr.load
// CHECK: arith.mul
// CHECK: ptr.store
