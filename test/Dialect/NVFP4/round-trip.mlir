// RUN: nvfp4-opt %s | nvfp4-opt | FileCheck %s
// RUN: nvfp4-opt --mlir-print-op-generic %s | nvfp4-opt | FileCheck %s
// RUN: nvfp4-opt --emit-bytecode %s | nvfp4-opt | FileCheck %s

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>
!out = memref<?x?xf16>

// Fields print in one order, and only if they were given.
// CHECK-DAG: #[[$BARE:.*]] = #nvfp4.schedule<target = "sm_103a">
// CHECK-DAG: #[[$SOME:.*]] = #nvfp4.schedule<target = "sm_100a", stages = 1, swap = false>
// CHECK-DAG: #[[$FULL:.*]] = #nvfp4.schedule<target = "sm_100a", tile = [256, 64, 512], stages = 2, cta_group = 2, cluster = [1, 2], split_k = 2, swap = false, accumulators = 2, tmem_columns = 512, mma_k = 64, reuse_lhs = true, interleave_scales = false, epilogue_columns = 16, raster = n, raster_band = 4, sort_groups = true, ctas = 128, lhs_cache = evict_last, rhs_cache = evict_first, prefetch = false, late_alloc = false, dependent_launch = false>
#bare = #nvfp4.schedule<target = sm_103a>
#some = #nvfp4.schedule<target = "sm_100a", swap = false, stages = 1>
#full = #nvfp4.schedule<target = "sm_100a",
  accumulators = 2, cluster = [1, 2], cta_group = 2, ctas = 128,
  dependent_launch = false, epilogue_columns = 16, interleave_scales = false,
  late_alloc = false, lhs_cache = evict_last, mma_k = 64, prefetch = false,
  raster = n, raster_band = 4, reuse_lhs = true, rhs_cache = evict_first,
  sort_groups = true, split_k = 2, stages = 2, swap = false,
  tile = [256, 64, 512], tmem_columns = 512>

// CHECK-LABEL: func @matmul(
// CHECK-NEXT: nvfp4.matmul lhs(%arg0, %arg1 : memref<129x48xi8>, memref<2x2x32x4x4xf8E4M3FN>) rhs(%arg2, %arg3 : memref<7x48xi8>, memref<1x2x32x4x4xf8E4M3FN>) outs(%arg4 : memref<129x7xbf16>){{$}}
func.func @matmul(%a: memref<129x48xi8>, %sa: memref<2x2x32x4x4xf8E4M3FN>,
                  %b: memref<7x48xi8>, %sb: memref<1x2x32x4x4xf8E4M3FN>, %c: memref<129x7xbf16>) {
  nvfp4.matmul lhs(%a, %sa : memref<129x48xi8>, memref<2x2x32x4x4xf8E4M3FN>)
               rhs(%b, %sb : memref<7x48xi8>, memref<1x2x32x4x4xf8E4M3FN>)
               outs(%c : memref<129x7xbf16>)
  return
}

// CHECK-LABEL: func @empty(
// CHECK-NEXT: nvfp4.matmul {{.*}} outs(%arg2 : memref<0x0xf32>)
func.func @empty(%a: memref<0x0xi8>, %s: memref<0x0x32x4x4xf8E4M3FN>, %c: memref<0x0xf32>) {
  nvfp4.matmul lhs(%a, %s : memref<0x0xi8>, memref<0x0x32x4x4xf8E4M3FN>)
               rhs(%a, %s : memref<0x0xi8>, memref<0x0x32x4x4xf8E4M3FN>)
               outs(%c : memref<0x0xf32>)
  return
}

// CHECK-LABEL: func @batched_tensors(
// CHECK-NEXT: = nvfp4.matmul {{.*}} outs(%arg2 : tensor<?x?x?xf32>) {schedule = #[[$BARE]]} -> tensor<?x?x?xf32>
func.func @batched_tensors(%a: tensor<3x?x32xi8>, %s: tensor<3x?x1x32x4x4xf8E4M3FN>,
                           %c: tensor<?x?x?xf32>) -> tensor<?x?x?xf32> {
  %r = nvfp4.matmul lhs(%a, %s : tensor<3x?x32xi8>, tensor<3x?x1x32x4x4xf8E4M3FN>)
                    rhs(%a, %s : tensor<3x?x32xi8>, tensor<3x?x1x32x4x4xf8E4M3FN>)
                    outs(%c : tensor<?x?x?xf32>) {schedule = #bare} -> tensor<?x?x?xf32>
  return %r : tensor<?x?x?xf32>
}

// CHECK-LABEL: func @gated(
// CHECK-NEXT: nvfp4.gated_matmul lhs(%arg0, %arg3 : {{.*}}) gate(%arg1, %arg3 : {{.*}}) up(%arg2, %arg3 : {{.*}}) outs(%arg4 : memref<?x?xf16>)
// CHECK-SAME:   stream(%arg5) workspace(%arg6 : memref<?xi8>) {schedule = #[[$FULL]]}
func.func @gated(%a: !values, %g: !values, %u: !values, %s: !scales, %c: !out,
                 %stream: i64, %workspace: memref<?xi8>) {
  nvfp4.gated_matmul lhs(%a, %s : !values, !scales) gate(%g, %s : !values, !scales)
                     up(%u, %s : !values, !scales) outs(%c : !out)
                     stream(%stream) workspace(%workspace : memref<?xi8>) {schedule = #full}
  return
}

// CHECK-LABEL: func @grouped(
// CHECK-NEXT: nvfp4.grouped_matmul lhs(%arg0, %arg2, %arg1, %arg2 : {{.*}}) rhs(%arg1, %arg2, %arg0, %arg2 : {{.*}}) outs(%arg3, %arg4 : {{.*}}) {schedule = #[[$SOME]]}
// CHECK-NEXT: nvfp4.grouped_matmul lhs() rhs() outs(){{$}}
func.func @grouped(%a: !values, %b: !values, %s: !scales, %c: !out, %d: !out) {
  nvfp4.grouped_matmul lhs(%a, %s, %b, %s : !values, !scales, !values, !scales)
                       rhs(%b, %s, %a, %s : !values, !scales, !values, !scales)
                       outs(%c, %d : !out, !out) {schedule = #some}
  nvfp4.grouped_matmul lhs() rhs() outs()
  return
}
