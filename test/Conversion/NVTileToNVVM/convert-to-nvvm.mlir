// RUN: nvfp4-opt --nvtile-convert-to-nvvm --split-input-file --verify-diagnostics %s \
// RUN:   | nvfp4-opt --split-input-file --canonicalize --cse | FileCheck %s

#s = #nvfp4.schedule<target = "sm_100a">
#config = #nvtile.launch_config<threads = 192, shared_bytes = 1024, cluster_size = 2, max_ctas = 0,
    dependent_launch = true, sort_problems = false, tile = [256, 128], capacity = 3,
    record_bytes = 192, fields = []>

// CHECK: llvm.mlir.global external @[[$SHARED:.*]]() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
gpu.module @kernels {
  // The parameter is three records and their count.
  // CHECK-LABEL: llvm.func @parameters(
  // CHECK-SAME:  %[[BLOCK:[^:]*]]: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<580 x i8>, nvvm.grid_constant}
  // CHECK-SAME:  nvvm.cluster_dim = array<i32: 2, 1, 1>, nvvm.kernel, nvvm.reqntid = array<i32: 192, 1, 1>
  // CHECK:       %[[FIELD:.*]] = llvm.getelementptr %[[BLOCK]][128]
  // CHECK-NEXT:  llvm.load %[[FIELD]] : !llvm.ptr -> i32
  // CHECK:       nvvm.prefetch tensormap in_param_space, %[[FIELD]]
  nvtile.kernel @parameters [] #s attributes {config = #config} {
    %offset = arith.constant 128 : index
    %size = nvtile.parameter %offset : index
    %word = arith.index_castui %size : index to i32
    %map = nvtile.parameter address %offset : !llvm.ptr
    nvtile.tma.prefetch %map : !llvm.ptr
    nvtile.barrier.arrive %word
  }

  // CHECK-LABEL: llvm.func @roles(
  // CHECK-DAG:   %[[BEGIN:.*]] = llvm.mlir.constant(4 : index) : i32
  // CHECK-DAG:   %[[COUNT:.*]] = llvm.mlir.constant(2 : index) : i32
  // CHECK:       %[[WARP:.*]] = nvvm.shfl.sync idx
  // CHECK-NEXT:  %[[PLACE:.*]] = llvm.sub %[[WARP]], %[[BEGIN]]
  // CHECK-NEXT:  %[[INSIDE:.*]] = llvm.icmp "ult" %[[PLACE]], %[[COUNT]]
  // CHECK-NEXT:  llvm.cond_br %[[INSIDE]]
  // CHECK:       %[[ONE:.*]] = nvvm.elect.sync
  // CHECK-NEXT:  llvm.cond_br %[[ONE]]
  nvtile.kernel @roles [] #s attributes {config = #config} {
    nvtile.role "two_warps" warps 4 to 6 {
      %one = nvtile.elect
      scf.if %one {
        nvtile.fence barrier_init
      }
    }
  }

  // No path leads from one of the last two roles to the other, although the first
  // shares a warp with one of them.
  // CHECK-LABEL: llvm.func @exclusive_roles(
  // CHECK:       nvvm.bar.warp.sync
  // CHECK:       llvm.cond_br %{{.*}}, ^{{.*}}, ^[[OTHERWISE:bb[0-9]+]]
  // CHECK:       nvvm.griddepcontrol wait
  // CHECK-NEXT:  llvm.br ^[[END:bb[0-9]+]]
  // CHECK-NEXT: ^[[OTHERWISE]]: // pred:
  // CHECK:       %[[SAME:.*]] = nvvm.shfl.sync idx
  // CHECK:       llvm.inttoptr %[[SAME]]
  // CHECK:     ^[[END]]:
  nvtile.kernel @exclusive_roles [] #s attributes {config = #config} {
    nvtile.role "first" warps 5 to 6 {
      nvtile.sync warp
    }
    nvtile.role "second" warps 4 to 5 {
      nvtile.sync previous_grid
    }
    nvtile.role "third" warps 5 to 6 {
      %at = nvtile.shared_base
      %same = gpu.subgroup_broadcast %at, first_active_lane : i32
      nvtile.barrier.arrive %same
    }
  }

  // CHECK-LABEL: llvm.func @barriers(
  // CHECK-DAG:   llvm.mlir.addressof @[[$SHARED]]
  // CHECK-DAG:   %[[FOUR:.*]] = llvm.mlir.constant(4 : i32)
  // CHECK-DAG:   %[[BYTES:.*]] = llvm.mlir.constant(36864 : i32)
  // CHECK:       nvvm.mbarrier.init %[[BARRIER:.*]], %[[FOUR]] : !llvm.ptr<3>
  // CHECK-NEXT:  nvvm.mbarrier.arrive.expect_tx %[[BARRIER]], %[[BYTES]] : !llvm.ptr<3>
  // CHECK-NEXT:  nvvm.mbarrier.arrive %[[BARRIER]] : !llvm.ptr<3>
  // CHECK:       nvvm.mapa %[[BARRIER]], {{.*}} -> !llvm.ptr<7>
  // CHECK:       nvvm.mbarrier.arrive %{{.*}} : !llvm.ptr<7>
  // CHECK:     ^[[RETRY:bb[0-9]+]]:
  // CHECK-NEXT:  nvvm.mbarrier.try_wait %[[BARRIER]], %{{.*}} {scope = #nvvm.mem_scope<cluster>}
  // CHECK:       llvm.cond_br {{.*}}^[[RETRY]]
  nvtile.kernel @barriers [] #s attributes {config = #config} {
    %at = nvtile.shared_base
    %rank = arith.constant 1 : index
    %parity = arith.constant 0 : i32
    nvtile.barrier.init %at count 4
    nvtile.barrier.expect %at bytes 36864
    nvtile.barrier.arrive %at
    %peers = nvtile.map %at to %rank
    nvtile.barrier.arrive remote %peers
    nvtile.barrier.wait %at parity %parity acquire_cluster
  }

  // CHECK-LABEL: llvm.func @ordering(
  // CHECK:       nvvm.fence.mbarrier.init
  // CHECK-NEXT:  nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
  // CHECK-NEXT:  llvm.fence syncscope("cluster") acq_rel
  // CHECK-NEXT:  nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cluster>}
  // CHECK-NEXT:  nvvm.tcgen05.fence <before>
  // CHECK-NEXT:  nvvm.tcgen05.fence <after>
  // CHECK-NEXT:  nvvm.bar.warp.sync
  // CHECK-NEXT:  nvvm.barrier0
  // CHECK-NEXT:  nvvm.cluster.arrive{{$}}
  // CHECK-NEXT:  nvvm.cluster.wait
  // CHECK-NEXT:  nvvm.cluster.arrive.relaxed
  // CHECK-NEXT:  nvvm.cluster.wait
  // CHECK-NEXT:  nvvm.griddepcontrol wait
  // CHECK-NEXT:  nvvm.griddepcontrol launch_dependents
  nvtile.kernel @ordering [] #s attributes {config = #config} {
    nvtile.fence barrier_init
    nvtile.fence async_proxy
    nvtile.fence cluster_async_proxy
    nvtile.tmem_fence before
    nvtile.tmem_fence
    nvtile.sync warp
    nvtile.sync cta
    nvtile.sync cluster
    nvtile.sync cluster_relaxed
    nvtile.sync previous_grid
    nvtile.sync start_next_grid
  }

  // CHECK-LABEL: llvm.func @tma(
  // CHECK-DAG:   %[[FIRST:.*]] = llvm.mlir.constant([[#%d,0x12F0000000000000]] : i64)
  // CHECK-DAG:   %[[LAST:.*]] = llvm.mlir.constant([[#%d,0x14F0000000000000]] : i64)
  // CHECK-DAG:   %[[MASK:.*]] = llvm.mlir.constant(5 : i16)
  // CHECK:       nvvm.cp.async.bulk.tensor.shared.cluster.global {{.*}} l2_cache_hint = %[[FIRST]] : !llvm.ptr<7>
  // CHECK:       nvvm.cp.async.bulk.tensor.shared.cluster.global {{.*}} multicast_mask = %[[MASK]] l2_cache_hint = %[[LAST]] {group = #nvvm.cta_group<cta_2>}
  nvtile.kernel @tma [] #s attributes {config = #config} {
    %at = nvtile.shared_base
    %c0 = arith.constant 0 : index
    %mask = arith.constant 5 : i16
    %map = nvtile.parameter address %c0 : !llvm.ptr
    nvtile.tma.load %map[%c0, %c0] into %at signal %at cache evict_first : !llvm.ptr
    nvtile.tma.load pair %map[%c0, %c0] into %at signal %at mask %mask cache evict_last : !llvm.ptr
  }

  // CHECK-LABEL: llvm.func @tensor_memory(
  // CHECK-DAG:   %[[COLUMNS:.*]] = llvm.mlir.constant(256 : i32)
  // CHECK:       nvvm.tcgen05.alloc %{{.*}}, %[[COLUMNS]] {group = #nvvm.cta_group<cta_2>} : !llvm.ptr<3>
  // CHECK-NEXT:  nvvm.tcgen05.relinquish_alloc_permit {group = #nvvm.cta_group<cta_2>}
  // CHECK:       nvvm.tcgen05.ld %[[BASE:.*]] {shape = #nvvm.tcgen05_ldst_shape<shape_32x32b>} : vector<8xi32>
  // CHECK:       nvvm.tcgen05.wait <load>
  // CHECK:       llvm.store %{{.*}} : vector<8xf32>, !llvm.ptr<7>
  // CHECK:       nvvm.tcgen05.dealloc %[[BASE]], %[[COLUMNS]] {group = #nvvm.cta_group<cta_2>} : !llvm.ptr<6>
  nvtile.kernel @tensor_memory [] #s with #tcgen05.mma<nvfp4> attributes {config = #config} {
    %at = nvtile.shared_base
    tcgen05.alloc pair 256 into %at
    %base = nvtile.shared.load %at : i32
    %x = tcgen05.load %base : vector<8xf32>
    tcgen05.wait
    nvtile.shared.store %x to remote %at : vector<8xf32>
    tcgen05.free pair 256 at %base
  }

  // A matrix's high word holds the stride of 8 rows over 16 at bit 0, a 1 at bit 14,
  // and the swizzle (2 for 128 bytes) at bit 29. An instruction has e2m1 (1) at
  // bits 7 and 10, N / 8 at bit 17 and M / 128 at bit 27.
  // CHECK-LABEL: llvm.func @descriptors(
  // CHECK-DAG:   %[[WINDOW:.*]] = llvm.mlir.constant([[#%d,0x3FFFF]] : i32)
  // CHECK-DAG:   %[[UNIT:.*]] = llvm.mlir.constant(16 : i32)
  // CHECK-DAG:   %[[PLAIN:.*]] = llvm.mlir.constant([[#%d,0x00004008]] : i32)
  // CHECK-DAG:   %[[SWIZZLED:.*]] = llvm.mlir.constant([[#%d,0x40004040]] : i32)
  // CHECK-DAG:   %[[M128_N128:.*]] = llvm.mlir.constant([[#%d,0x08200480]] : i32)
  // CHECK-DAG:   %[[M256_N256:.*]] = llvm.mlir.constant([[#%d,0x10400480]] : i32)
  // CHECK:       %[[OFFSET:.*]] = llvm.and %{{.*}}, %[[WINDOW]]
  // CHECK-NEXT:  %[[START:.*]] = llvm.udiv %[[OFFSET]], %[[UNIT]]
  // CHECK-NEXT:  %[[SCALES:.*]] = llvm.inline_asm "mov.b64 $0, {$1, $2};", "=l,r,r" %[[START]], %[[PLAIN]]
  // CHECK-NEXT:  %[[X:.*]] = llvm.inline_asm {{.*}} %[[START]], %[[SWIZZLED]]
  // CHECK:       nvvm.tcgen05.cp %{{.*}}, %[[SCALES]] {{.*}}<warpx4>{{.*}}<shape_32x128b>
  // CHECK:       nvvm.tcgen05.mma.block_scale %{{.*}}, %[[X]], %[[X]], %[[M128_N128]], {{.*}}<block16>{{.*}}<cta_1>{{.*}}<mxf4nvf4>
  // CHECK:       nvvm.tcgen05.mma.block_scale %{{.*}}, %[[M256_N256]], {{.*}}<fill>{{.*}}<cta_2>
  // CHECK:       nvvm.tcgen05.commit %{{.*}}, multicast_mask = %{{.*}} {group = #nvvm.cta_group<cta_2>}
  nvtile.kernel @descriptors [] #s with #tcgen05.mma<nvfp4> attributes {config = #config} {
    %at = nvtile.shared_base
    %true = arith.constant true
    %mask = arith.constant 3 : i16
    %scales = nvtile.descriptor %at {family_bits = 16384 : i32}
    %x = nvtile.descriptor swizzled %at {family_bits = 16384 : i32}
    tcgen05.copy_scales %scales to %at
    tcgen05.mma %at columns 128, %x scale %at, %x scale %at accumulate %true
    tcgen05.mma pair %at columns 256, %x scale %at, %x scale %at accumulate %true fill
    nvtile.mma_commit pair %at mask %mask
  }

  // Only an op that allows it is approximated.
  // CHECK-LABEL: llvm.func @approximate(
  // CHECK:       %[[LOG:.*]] = llvm.mlir.constant(1.44269502 : f32)
  // CHECK:       %[[EXPONENT:.*]] = llvm.fmul %{{.*}}, %[[LOG]]
  // CHECK-NEXT:  llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz"(%[[EXPONENT]])
  // CHECK-COUNT-2: nvvm.rcp.approx.ftz.f
  // CHECK-COUNT-2: llvm.call @__nv_expf
  // CHECK:       llvm.fdiv
  nvtile.kernel @approximate [] #s attributes {config = #config} {
    %at = nvtile.shared_base
    %x = nvtile.shared.load %at : vector<2xf32>
    %0 = math.exp %x fastmath<afn> : vector<2xf32>
    %1 = arith.divf %x, %0 fastmath<afn,arcp> : vector<2xf32>
    %2 = math.exp %1 : vector<2xf32>
    %y = arith.divf %x, %2 : vector<2xf32>
    nvtile.shared.store %y to %at : vector<2xf32>
  }
}

// -----

gpu.module @kernels {
  // expected-error @+1 {{needs a config; run --nvtile-pack-parameters}}
  nvtile.kernel @not_packed [] #nvfp4.schedule<target = "sm_100a"> {
    nvtile.sync cta
  }
}

// -----

#config = #nvtile.launch_config<threads = 32, shared_bytes = 0, cluster_size = 1, max_ctas = 0,
    dependent_launch = false, sort_problems = false, tile = [], capacity = 1,
    record_bytes = 64, fields = []>

gpu.module @kernels {
  nvtile.kernel @not_allocated [] #nvfp4.schedule<target = "sm_100a"> attributes {config = #config} {
    // expected-error @+1 {{failed to legalize operation 'nvtile.alloc'}}
    %at = nvtile.alloc shared 8 align 8
  }
}
