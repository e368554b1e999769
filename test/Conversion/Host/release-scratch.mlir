// RUN: nvfp4-opt %s --nvfp4-release-scratch | FileCheck %s

!b = memref<64xi8>

gpu.module @kernels {
  nvtile.kernel @k [!b] #nvfp4.schedule<target = "sm_100a"> {
  ^body:
  }
}

// The lower buffer is dead first, but waits for the one above it.
// CHECK-LABEL: func @stack
// CHECK:      %[[A:.*]] = nvtile.scratch
// CHECK-NEXT: %[[B:.*]] = nvtile.scratch
// CHECK-NEXT: nvtile.launch {{.*}}(%[[A]])
// CHECK-NEXT: nvtile.launch {{.*}}(%[[B]])
// CHECK-NEXT: nvtile.release_scratch %[[B]] :
// CHECK-NEXT: nvtile.release_scratch %[[A]] :
func.func @stack() {
  %a = nvtile.scratch() : !b
  %b = nvtile.scratch() : !b
  nvtile.launch @kernels::@k(%a) : !b
  nvtile.launch @kernels::@k(%b) : !b
  return
}

// CHECK-LABEL: func @used_through_a_branch
// CHECK:      scf.if
// CHECK:      nvtile.launch
// CHECK-NEXT: nvtile.release_scratch %{{.*}} stream(%arg2)
// CHECK-NEXT: return
func.func @used_through_a_branch(%if: i1, %other: !b, %stream: i64) {
  %a = nvtile.scratch() : !b
  %chosen = scf.if %if -> !b {
    scf.yield %a : !b
  } else {
    scf.yield %other : !b
  }
  nvtile.launch @kernels::@k(%chosen) stream(%stream) : !b
  return
}

// CHECK-LABEL: func @kept
// CHECK-NOT: release_scratch
func.func @kept(%if: i1, %other: !b, %stream: i64) {
  %on_two_streams = nvtile.scratch() : !b
  nvtile.launch @kernels::@k(%on_two_streams) : !b
  nvtile.launch @kernels::@k(%on_two_streams) stream(%stream) : !b
  %escaped = scf.if %if -> !b {
    %a = nvtile.scratch() : !b
    scf.yield %a : !b
  } else {
    scf.yield %other : !b
  }
  nvtile.launch @kernels::@k(%escaped) : !b
  return
}
