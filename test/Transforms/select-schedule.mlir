// RUN: %opt --nvfp4-select-schedule %s | FileCheck %s

!values = memref<4096x512xi8>
!scales = memref<32x16x32x4x4xf8E4M3FN>
!out = memref<4096x4096xf16>

// Given fields stay, however poor, and the rest are filled in.
// CHECK-LABEL: func @keeps_given_fields
// CHECK-NEXT:    nvfp4.matmul
// CHECK-SAME:      target = "sm_103a", tile = [{{.*}}], stages = 1, cta_group = 1,
// CHECK-SAME:      split_k = 2, swap = true,
// CHECK-SAME:      ctas = 8, lhs_cache = evict_first,
// CHECK-SAME:      dependent_launch = false>
// An op with no schedule takes the target of the others.
// CHECK-NEXT:    nvfp4.matmul {{.*}}target = "sm_103a", tile =
func.func @keeps_given_fields(%a: !values, %s: !scales, %c: !out) {
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%c : !out)
      {schedule = #nvfp4.schedule<target = "sm_103a", stages = 1, cta_group = 1, split_k = 2,
           swap = true, ctas = 8, lhs_cache = evict_first, dependent_launch = false>}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales) outs(%c : !out)
  return
}

// -----

!x = memref<?x2048xi8>
!w = memref<4096x2048xi8>
!scales = memref<?x64x32x4x4xf8E4M3FN>
!out = memref<?x4096xf16>

// CHECK-LABEL: func @dynamic_rows(
// CHECK:         %[[M:.*]] = memref.dim %arg3, %c0
// CHECK:         %[[FEW:.*]] = arith.cmpi slt, %[[M]], %c{{[0-9]+}}
// CHECK-NEXT:    scf.if %[[FEW]] {
// CHECK-NEXT:      nvfp4.matmul {{.*}}target = "sm_100a", tile =
// CHECK-NEXT:    } else {
// CHECK:           nvfp4.matmul {{.*}}target = "sm_100a", tile =
func.func @dynamic_rows(%a: !x, %b: !w, %s: !scales, %c: !out) {
  nvfp4.matmul lhs(%a, %s : !x, !scales) rhs(%b, %s : !w, !scales) outs(%c : !out)
  return
}

// A variant that serves two ranges of M is built once.
// CHECK-LABEL: func @two_ranges(
// CHECK:         %[[EITHER:.*]] = arith.ori
// CHECK-NEXT:    scf.if %[[EITHER]] {
// CHECK-NEXT:      nvfp4.gated_matmul
// CHECK-NEXT:    } else {
func.func @two_ranges(%a: !x, %b: !w, %s: !scales, %c: !out) {
  nvfp4.gated_matmul lhs(%a, %s : !x, !scales) gate(%b, %s : !w, !scales) up(%b, %s : !w, !scales)
      outs(%c : !out)
  return
}

// CHECK-LABEL: func @dynamic_rows_with_a_tile(
// CHECK-NEXT:    nvfp4.matmul {{.*}}tile = [128, 64, 256]
// CHECK-NEXT:    return
func.func @dynamic_rows_with_a_tile(%a: !x, %b: !w, %s: !scales, %c: !out) {
  nvfp4.matmul lhs(%a, %s : !x, !scales) rhs(%b, %s : !w, !scales) outs(%c : !out)
      {schedule = #nvfp4.schedule<target = "sm_100a", tile = [128, 64, 256]>}
  return
}

// -----

!values = memref<?x?xi8>
!scales = memref<?x?x32x4x4xf8E4M3FN>

func.func @no_tile_fits(%a: !values, %s: !scales, %c: memref<?x?xf16>) {
  // expected-error @+1 {{bytes of shared memory (stages: 64 x}}
  nvfp4.matmul lhs(%a, %s : !values, !scales) rhs(%a, %s : !values, !scales)
      outs(%c : memref<?x?xf16>) {schedule = #nvfp4.schedule<target = "sm_100a", stages = 64>}
  return
}

// -----

func.func @two_targets() {
  nvfp4.grouped_matmul lhs() rhs() outs() {schedule = #nvfp4.schedule<target = "sm_100a">}
  // expected-error @+1 {{expected a schedule for sm_100a, but got one for sm_103a}}
  nvfp4.grouped_matmul lhs() rhs() outs() {schedule = #nvfp4.schedule<target = "sm_103a">}
  return
}
