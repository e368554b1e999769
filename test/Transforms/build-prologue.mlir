// RUN: %opt --nvtile-build-prologue %s | FileCheck %s --implicit-check-not=nvtile.sync

// Only the roles that touch global memory wait for the kernel before.
// CHECK-LABEL: @overlapped_set_up
// CHECK:       nvtile.role "prefetch" warps 1 to 2
// CHECK:         %[[COUNT:.*]] = nvtile.problem_count
// CHECK:         scf.for %[[PROBLEM:.*]] = %{{.*}} to %[[COUNT]]
// CHECK-NEXT:      %[[A:.*]] = nvtile.operand 0 of %[[PROBLEM]]
// CHECK-NEXT:      %[[MAP:.*]] = nvtile.tensor_map %[[A]]
// CHECK-NEXT:      nvtile.tma.prefetch %[[MAP]]
// CHECK:       nvtile.role "create_barriers" warps 0 to 1
// CHECK-NEXT:    nvtile.barrier.init
// CHECK-NEXT:    nvtile.fence barrier_init
// CHECK-NEXT:  }
// CHECK-NEXT:  nvtile.sync cluster_relaxed
// CHECK-NEXT:  nvtile.role "load"
// CHECK:         nvtile.sync previous_grid
// CHECK-NEXT:    scf.for
// CHECK:       nvtile.role "epilogue"
// CHECK-NEXT:    nvtile.barrier.wait
// CHECK:         nvtile.sync previous_grid
// CHECK-NEXT:    nvtile.sync start_next_grid
// CHECK-NEXT:    nvtile.pointer
nvtile.kernel @overlapped_set_up [] #nvfp4.schedule<target = "sm_100a", cta_group = 2,
    prefetch = true, dependent_launch = true> attributes {problems = 3} {
  %at, %i = "test.inputs"() : () -> (i32, index)
  nvtile.barrier.init %at count 1
  nvtile.role "load" warps 4 to 5 {
    %a = nvtile.operand 0 of %i : memref<?x?xi8>
    %map = nvtile.tensor_map %a, <dims = [1, 0], box = [128, 64], element_bytes = 1, swizzle = 128>
        : memref<?x?xi8> -> !llvm.ptr
    scf.for %k = %i to %i step %i {
      nvtile.tma.load %map[%k, %i] into %at signal %at : !llvm.ptr
    }
  }
  nvtile.role "mma" warps 5 to 6 {
    nvtile.mma_commit %at
  }
  nvtile.role "epilogue" warps 0 to 4 {
    nvtile.barrier.wait %at parity %at
    %c = nvtile.operand 1 of %i : memref<?x?xf32>
    %pointer = nvtile.pointer %c : memref<?x?xf32> -> !llvm.ptr<1>
    llvm.store %at, %pointer : i32, !llvm.ptr<1>
  }
}

// A role that only reads waits too, but does not start the next kernel.
// CHECK-LABEL: @reader
// CHECK:       nvtile.role "mma"
// CHECK:         nvtile.sync previous_grid
// CHECK-NEXT:    nvtile.pointer
nvtile.kernel @reader [] #nvfp4.schedule<target = "sm_100a", prefetch = false, dependent_launch = true> {
  %at, %i, %map = "test.inputs"() : () -> (i32, index, !llvm.ptr)
  nvtile.role "mma" warps 5 to 6 {
    %count = nvtile.operand 1 of %i : memref<1xi32>
    %pointer = nvtile.pointer %count : memref<1xi32> -> !llvm.ptr<1>
    %tiles = llvm.load %pointer : !llvm.ptr<1> -> i32
    nvtile.tma.load %map[%i, %i] into %at signal %at : !llvm.ptr
  }
}

// CHECK-LABEL: @plain
// CHECK-NOT:   nvtile.tma.prefetch
// CHECK:       nvtile.role "create_barriers"
// CHECK:       nvtile.sync cta
nvtile.kernel @plain [] #nvfp4.schedule<target = "sm_100a", prefetch = false, dependent_launch = false> {
  %at, %i = "test.inputs"() : () -> (i32, index)
  nvtile.barrier.init %at count 1
  nvtile.role "load" warps 4 to 5 {
    %a = nvtile.operand 0 of %i : memref<?x?xi8>
    %map = nvtile.tensor_map %a, <dims = [1, 0], box = [128, 64], element_bytes = 1, swizzle = 128>
        : memref<?x?xi8> -> !llvm.ptr
    nvtile.tma.load %map[%i, %i] into %at signal %at : !llvm.ptr
  }
}

// On Hopper, the first packed tile is on its way to L2 while the previous kernel ends.
// CHECK-LABEL: @first_stage
// CHECK:       %[[BEGIN:.*]] = "test.begin"
// CHECK:       scf.if
// CHECK-NEXT:    nvtile.tma.prefetch_box %{{.*}}[%[[BEGIN]], %{{.*}}]
// CHECK-NEXT:  }
// CHECK-NEXT:  nvtile.sync previous_grid
// CHECK-NEXT:  scf.for
nvtile.kernel @first_stage [] #nvfp4.schedule<target = "sm_90a", prefetch = true, dependent_launch = true> {
  %at, %i, %a, %x = "test.inputs"() : () -> (i32, index, memref<?x?xi8>, memref<?x?xf16>)
  %begin = "test.begin"() : () -> index
  nvtile.role "load" warps 8 to 9 {
    %packed = nvtile.tensor_map %a, <dims = [1, 0], box = [128, 64], element_bytes = 1, swizzle = 128>
        : memref<?x?xi8> -> !llvm.ptr
    %wide = nvtile.tensor_map %x, <dims = [1, 0], box = [64, 8], element_bytes = 2, swizzle = 128>
        : memref<?x?xf16> -> !llvm.ptr
    scf.for %k = %begin to %i step %i {
      nvtile.tma.load %wide[%k, %i] into %at signal %at : !llvm.ptr
      nvtile.tma.load %packed[%k, %i] into %at signal %at : !llvm.ptr
    }
  }
}

// Only the first stage of the first tile has memory to itself.
// CHECK-LABEL: @head_start
// CHECK:       scf.for %[[TILE:.*]] = %[[FIRST:.*]] to
// CHECK:         nvtile.sync previous_grid
// CHECK:         scf.for %[[K:.*]] = %[[BEGIN:.*]] to
// CHECK-NEXT:      nvtile.tma.load
// CHECK-DAG:       arith.cmpi eq, %[[K]], %[[BEGIN]]
// CHECK-DAG:       arith.cmpi eq, %[[TILE]], %[[FIRST]]
// CHECK:           scf.if
// CHECK-NEXT:        nvtile.pause
nvtile.kernel @head_start [] #nvfp4.schedule<target = "sm_90a", widen_in_kernel = true> {
  %at, %map, %i:3 = "test.inputs"() : () -> (i32, !llvm.ptr, index, index, index)
  nvtile.role "load" warps 12 to 13 {
    scf.for %tile = %i#0 to %i#2 step %i#2 {
      scf.for %k = %i#1 to %i#2 step %i#2 {
        nvtile.tma.load %map[%k, %tile] into %at signal %at : !llvm.ptr
      }
    }
  }
}
