// RUN: nvfp4-opt --nvtile-convert-to-nvvm %s | nvfp4-opt --canonicalize --cse | FileCheck %s

#s = #nvfp4.schedule<target = "sm_90a">
#config = #nvtile.launch_config<threads = 384, shared_bytes = 1024, cluster_size = 1, max_ctas = 0,
    dependent_launch = true, sort_problems = false, tile = [128, 8], capacity = 1,
    record_bytes = 64, fields = []>

gpu.module @kernels {
  // The descriptor's high word has the swizzle and the stride, but not tcgen05's
  // version. Accumulators are tied to their results, so they stay in place.
  // CHECK-LABEL: llvm.func @multiply(
  // CHECK:       %[[LAYOUT:.*]] = llvm.mlir.constant(1073741888 : i32)
  // CHECK:       %[[RHS:.*]] = llvm.inline_asm {{.*}}"mov.b64 $0, {$1, $2};", "=l,r,r" %{{.*}}, %[[LAYOUT]]
  // CHECK:       llvm.inline_asm has_side_effects {{.*}}"", "=r,=r,=r,=r,0,1,2,3"
  // CHECK:       nvvm.wgmma.fence.aligned
  // CHECK:       llvm.inline_asm has_side_effects
  // CHECK-SAME:    "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {$0, $1, $2, $3}, {$4, $5, $6, $7}, $8, 1, 1, 1, 0;",
  // CHECK-SAME:    "=f,=f,=f,=f,r,r,r,r,l,0,1,2,3" {{.*}}%[[RHS]],
  // CHECK:       nvvm.wgmma.commit.group.sync.aligned
  // CHECK-NEXT:  nvvm.wgmma.wait.group.sync.aligned 1
  nvtile.kernel @multiply [] #s with #wgmma.mma<nvfp4> attributes {config = #config} {
    %at = nvtile.shared_base
    %acc = nvtile.shared.load %at : vector<4xf32>
    %lhs = nvtile.shared.load %at : vector<8xbf16>
    %rhs = nvtile.descriptor swizzled %at
    %pinned = wgmma.pin %lhs : vector<8xbf16>
    wgmma.fence
    %sum = wgmma.mma %acc, %pinned, %rhs : vector<4xf32>, vector<8xbf16>
    wgmma.commit pending 1
  }

  // CHECK-LABEL: llvm.func @registers(
  // CHECK-SAME:  nvvm.minctasm = 1
  // CHECK:       nvvm.setmaxregister decrease 40
  // CHECK-NEXT:  nvvm.setmaxregister increase 232
  nvtile.kernel @registers [] #s attributes {config = #config} {
    nvtile.set_registers 40
    nvtile.set_registers grow 232
  }

  // CHECK-LABEL: llvm.func @pause(
  // CHECK-DAG:   %[[CYCLES:.*]] = llvm.mlir.constant(800 : i32)
  // CHECK-DAG:   %[[START:.*]] = llvm.inline_asm has_side_effects "mov.u32 $0, %clock;"
  // CHECK:       %[[NOW:.*]] = llvm.inline_asm has_side_effects "mov.u32 $0, %clock;"
  // CHECK-NEXT:  %[[ELAPSED:.*]] = llvm.sub %[[NOW]], %[[START]]
  // CHECK:       llvm.icmp "ult" %[[ELAPSED]], %[[CYCLES]]
  nvtile.kernel @pause [] #s attributes {config = #config} {
    nvtile.pause 800
  }

  // Values keep only a sign, two exponent bits and a fraction bit: 0x8E00 of an
  // f16, and 0x81C0 of a bf16.
  // CHECK-LABEL:   llvm.func @unpack(
  // CHECK-DAG:     %[[F16:.*]] = llvm.mlir.constant(-1912566272 : i32)
  // CHECK-DAG:     %[[BF16:.*]] = llvm.mlir.constant(-2118090304 : i32)
  // CHECK:         nvvm.convert.f8x2.to.f16x2 {{.*}}f8E4M3FN
  // CHECK-COUNT-4: llvm.and %{{.*}}, %[[F16]]
  // CHECK:         llvm.bitcast %{{.*}} : vector<4xi32> to vector<8xf16>
  // CHECK-COUNT-4: llvm.and %{{.*}}, %[[BF16]]
  // CHECK:         llvm.bitcast %{{.*}} : vector<4xi32> to vector<8xbf16>
  nvtile.kernel @unpack [] #s attributes {config = #config} {
    %at = nvtile.shared_base
    %bytes = nvtile.shared.load %at : i16
    %word = nvtile.shared.load %at : i32
    %scales = nvtile.unpack_scales %bytes : f8E4M3FN -> vector<2xf16>
    nvtile.shared.store %scales to %at : vector<2xf16>
    %f16 = nvtile.unpack_values %word : vector<8xf16>
    nvtile.shared.store %f16 to %at : vector<8xf16>
    %bf16 = nvtile.unpack_values %word : vector<8xbf16>
    nvtile.shared.store %bf16 to %at : vector<8xbf16>
  }
}
