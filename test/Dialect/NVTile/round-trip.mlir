// RUN: nvfp4-opt %s | nvfp4-opt | FileCheck %s
// RUN: nvfp4-opt --mlir-print-op-generic %s | nvfp4-opt | FileCheck %s
// RUN: nvfp4-opt --emit-bytecode %s | nvfp4-opt | FileCheck %s

#s = #nvfp4.schedule<target = "sm_100a">
#map = #nvtile.tensor_map<dims = [1, 0], box = [128, 64], element_bytes = 1, swizzle = 128>
!values = memref<?x?xi8>
!out = memref<?x?xf32>
!x = tensor<128x256x!nvtile.value<nvfp4>>
!sx = tensor<128x16x!nvtile.scale<nvfp4>>
!sum = tensor<128x128xf32>
!acc = memref<128x128xf32, 6>

// CHECK-DAG: ![[$ACCS:async_mma_ring]] = !nvtile.ring<1 x [memref<128x128xf32, 6>], async_mma -> threads>
// CHECK-DAG: ![[$STAGES:tma_ring]] = !nvtile.ring<4 x [memref<128x256x!nvtile.value<nvfp4>, 3>, memref<128x16x!nvtile.scale<nvfp4>, 3>], tma -> async_mma>
!accs = !nvtile.ring<1 x [!acc], async_mma -> threads>
!xs = memref<128x256x!nvtile.value<nvfp4>, 3>
!sxs = memref<128x16x!nvtile.scale<nvfp4>, 3>
!stages = !nvtile.ring<4 x [!xs, !sxs], tma -> async_mma>

// CHECK-LABEL: nvtile.kernel @tiles [memref<?x?xi8>, memref<?x?xf32>] #schedule with #tcgen05.mma<nvfp4> attributes {problems = 2 : i64}
nvtile.kernel @tiles [!values, !out] #s with #tcgen05.mma<nvfp4> attributes {problems = 2} {
  // CHECK: %[[I:.*]] = nvtile.problem_count
  %i = nvtile.problem_count
  // CHECK: %[[A:.*]] = nvtile.operand 0 of %[[I]] : memref<?x?xi8>
  %a = nvtile.operand 0 of %i : !values
  %c = nvtile.operand 1 of %i : !out
  %sx = ub.poison : !sx
  %zero = arith.constant dense<0.0> : !sum
  %true = arith.constant true
  // CHECK: nvtile.load %[[A]][%[[I]], %[[I]]] multicast "pair|m" cache evict_last : memref<?x?xi8> -> tensor<128x256x!nvtile.value<nvfp4>>
  %x = nvtile.load %a[%i, %i] multicast "pair|m" cache evict_last : !values -> !x
  // CHECK: nvtile.load %[[A]][%[[I]], %[[I]]] panel_rows %[[I]] : memref<?x?xi8>
  %stacked = nvtile.load %a[%i, %i] panel_rows %i : !values -> !x
  // CHECK: %[[SUM:.*]] = nvtile.mma %{{.*}}, %{{.*}} scale %{{.*}}, %{{.*}} scale %{{.*}} from %[[I]] depth %[[I]] :
  %sum = nvtile.mma %zero, %x scale %sx, %x scale %sx from %i depth %i : !sum, !x, !x scale !sx, !sx
  // CHECK: nvtile.store split %[[SUM]] if %true to %{{.*}}[%[[I]], %[[I]]] transposed : tensor<128x128xf32> -> memref<?x?xf32> {
  // CHECK: %[[Y:.*]] = arith.negf %{{.*}} : f32
  // CHECK: nvtile.yield %[[Y]] : f32
  nvtile.store split %sum if %true to %c[%i, %i] transposed : !sum -> !out {
  ^bb0(%v: f32):
    %y = arith.negf %v : f32
    nvtile.yield %y : f32
  }
}

// CHECK-LABEL: func @launch
// CHECK: nvtile.launch @tiles(%arg0, %arg1) stream(%arg2) workspace(%arg3 : memref<?xi8>) : memref<?x?xi8>, memref<?x?xf32>
func.func @launch(%a: !values, %c: !out, %stream: i64, %workspace: memref<?xi8>) {
  nvtile.launch @tiles(%a, %c) stream(%stream) workspace(%workspace : memref<?xi8>) : !values, !out
  return
}

// CHECK-LABEL: nvtile.kernel @rings
nvtile.kernel @rings [!values, !out] #s with #tcgen05.mma<nvfp4> {
  // CHECK: %[[IN:.*]] = nvtile.ring.create peers "m|n" : ![[$STAGES]]
  // CHECK: %[[OUT:.*]] = nvtile.ring.create overlap 32 : ![[$ACCS]]
  %in = nvtile.ring.create peers "m|n" : !stages
  %out = nvtile.ring.create overlap 32 : !accs
  %i = arith.constant 0 : index
  %z = arith.constant 0 : i32
  %true = arith.constant true
  %a = nvtile.operand 0 of %i : !values
  %c = nvtile.operand 1 of %i : !out
  // CHECK: nvtile.role "load" warps 4 to 5 {
  // CHECK-NEXT: %[[SLOT:.*]], %[[BUFFERS:.*]]:2 = nvtile.ring.acquire %[[IN]] at[%c0_i32, %c0_i32] : ![[$STAGES]]
  // CHECK-NEXT: %[[FULL:.*]] = nvtile.ring.barrier %[[SLOT]]
  // CHECK-NEXT: nvtile.async_load %{{.*}}[%c0, %c0] into %[[BUFFERS]]#0 signal %[[FULL]] :
  // CHECK-NEXT: nvtile.ring.commit %[[SLOT]]
  // CHECK-NEXT: nvtile.ring.drain %[[IN]] at[%c0_i32, %c0_i32] : ![[$STAGES]]
  nvtile.role "load" warps 4 to 5 {
    %slot, %x, %sx = nvtile.ring.acquire %in at [%z, %z] : !stages
    %full = nvtile.ring.barrier %slot
    nvtile.async_load %a[%i, %i] into %x signal %full : !values -> !xs
    nvtile.ring.commit %slot
    nvtile.ring.drain %in at [%z, %z] : !stages
  }
  // CHECK: %[[SLOT:.*]], %[[BUFFERS:.*]]:2 = nvtile.ring.wait %[[IN]] : ![[$STAGES]]
  // CHECK: nvtile.async_mma %{{.*}}, %[[BUFFERS]]#0 scale %[[BUFFERS]]#1, %[[BUFFERS]]#0 scale %[[BUFFERS]]#1 accumulate %true :
  // CHECK: nvtile.ring.release %[[SLOT]]
  %slot, %x, %sx = nvtile.ring.wait %in : !stages
  %sum, %acc = nvtile.ring.wait %out : !accs
  nvtile.async_mma %acc, %x scale %sx, %x scale %sx accumulate %true : !acc, !xs, !xs scale !sxs, !sxs
  nvtile.ring.release %slot
  // An overlapped slot may be read after its release.
  // CHECK: nvtile.ring.is_high
  // CHECK: %[[V:.*]] = nvtile.read_chunk %{{.*}}[%c0] : memref<128x128xf32, 6> -> vector<8xf32>
  // CHECK: nvtile.send_chunk %[[V]] to %{{.*}}[%c0] in %c0 signal %{{.*}} : vector<8xf32> -> memref<128x8xf32, 3>
  // CHECK: nvtile.store_vector %[[V]] to %{{.*}}[%c0, %c0] transposed : vector<8xf32> -> memref<?x?xf32>
  %high = nvtile.ring.is_high %sum
  nvtile.ring.release %sum
  %v = nvtile.read_chunk %acc[%i] : !acc -> vector<8xf32>
  %inbox = nvtile.view %z : memref<128x8xf32, 3>
  nvtile.send_chunk %v to %inbox[%i] in %i signal %z : vector<8xf32> -> memref<128x8xf32, 3>
  nvtile.store_vector %v to %c[%i, %i] transposed : vector<8xf32> -> !out
}

// The machine ops are parsed by the test of their conversion.
// CHECK-LABEL: nvtile.kernel @parameters
// CHECK-SAME: config = #nvtile.launch_config<threads = 192, shared_bytes = 1024, cluster_size = 2, max_ctas = 0, dependent_launch = true, sort_problems = false, tile = [256, 128], capacity = 1, record_bytes = 192,
// CHECK-SAME: fields = [#nvtile.field<tensor_map, operand = 0, offset = 0, map = <dims = [1, 0], box = [128, 64], element_bytes = 1, swizzle = 128>>, #nvtile.field<size, operand = 0, offset = 128, dim = 1>]>
nvtile.kernel @parameters [!values] #s attributes {config = #nvtile.launch_config<
    threads = 192, shared_bytes = 1024, cluster_size = 2, max_ctas = 0, dependent_launch = true,
    sort_problems = false, tile = [256, 128], capacity = 1, record_bytes = 192,
    fields = [#nvtile.field<tensor_map, operand = 0, offset = 0, map = #map>,
              #nvtile.field<size, operand = 0, offset = 128, dim = 1>]>} {
  %i = arith.constant 0 : index
  %a = nvtile.operand 0 of %i : !values
  // CHECK: nvtile.tensor_map %{{.*}}, <dims = [1, 0], box = [128, 64], element_bytes = 1, swizzle = 128> : memref<?x?xi8> -> !llvm.ptr
  // CHECK: nvtile.pointer %{{.*}} : memref<?x?xi8> -> !llvm.ptr<1>
  // CHECK: nvtile.stride %{{.*}}, 0 : memref<?x?xi8>
  // CHECK: nvtile.parameter address %c0 : !llvm.ptr
  // CHECK: nvtile.alloc tensor 32 align 4
  %map = nvtile.tensor_map %a, #map
      : !values -> !llvm.ptr
  %pointer = nvtile.pointer %a : !values -> !llvm.ptr<1>
  %stride = nvtile.stride %a, 0 : !values
  %field = nvtile.parameter address %i : !llvm.ptr
  %columns = nvtile.alloc tensor 32 align 4
}
