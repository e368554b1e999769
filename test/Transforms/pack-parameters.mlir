// RUN: %opt --nvtile-pack-parameters %s | %fold | FileCheck %s

// The widest fields come first, and 148 bytes round up to a tensor map's alignment
// of 64. So 170 records and their count fit in the 32764 bytes of a launch.
// CHECK-LABEL: @fields
// CHECK-SAME:  threads = 192, shared_bytes = 4096, cluster_size = 4, max_ctas = 64,
// CHECK-SAME:  dependent_launch = false, sort_problems = true, tile = [256, 128], capacity = 170, record_bytes = 192,
// CHECK-SAME:  <tensor_map, operand = 0, offset = 0, map = <dims = [1, 0], box = [128, 64],
// CHECK-SAME:  <pointer, operand = 1, offset = 128>
// CHECK-SAME:  <stride, operand = 1, offset = 136>
// CHECK-SAME:  <size, operand = 1, offset = 144, dim = 1>]
// CHECK:       %[[COUNT:.*]] = nvtile.parameter %c32640 : index
// CHECK-NEXT:  %[[SIZE:.*]] = nvtile.parameter %c528 : index
// CHECK-NEXT:  %[[STRIDE:.*]] = nvtile.parameter %c520 : i64
// CHECK-NEXT:  %[[POINTER:.*]] = nvtile.parameter %c512 : !llvm.ptr<1>
// CHECK-NEXT:  %[[MAP:.*]] = nvtile.parameter address %c384 : !llvm.ptr
// CHECK-NEXT:  "test.use"(%[[COUNT]], %[[SIZE]], %[[STRIDE]], %[[POINTER]], %[[MAP]])
nvtile.kernel @fields [] #nvfp4.schedule<target = "sm_100a", cta_group = 2, split_k = 2, ctas = 64,
    dependent_launch = false, sort_groups = true>
    space [256, 128] attributes {problems = 1000, shared_bytes = 4096} {
  nvtile.role "mma" warps 5 to 6 {
    %c1 = arith.constant 1 : index
    %problem = arith.constant 2 : index
    %a = nvtile.operand 0 of %problem : memref<?x?xi8>
    %c = nvtile.operand 1 of %problem : memref<?x?xf32>
    %count = nvtile.problem_count
    %size = memref.dim %c, %c1 : memref<?x?xf32>
    %stride = nvtile.stride %c, 0 : memref<?x?xf32>
    %pointer = nvtile.pointer %c : memref<?x?xf32> -> !llvm.ptr<1>
    %map = nvtile.tensor_map %a, <dims = [1, 0], box = [128, 64], element_bytes = 1, swizzle = 128>
        : memref<?x?xi8> -> !llvm.ptr
    "test.use"(%count, %size, %stride, %pointer, %map) : (index, index, i64, !llvm.ptr<1>, !llvm.ptr) -> ()
  }
}

// -----

// A view of the first rows has the operand's address and a size of its own.
// CHECK-LABEL: @first_rows
// CHECK:       %[[END:.*]] = "test.end"
// CHECK-NOT:   memref.subview
// CHECK:       %[[POINTER:.*]] = nvtile.parameter %{{.*}} : !llvm.ptr<1>
// CHECK-NEXT:  "test.use"(%[[END]], %[[POINTER]])
nvtile.kernel @first_rows [] #nvfp4.schedule<target = "sm_100a"> {
  %c0 = arith.constant 0 : index
  %end = "test.end"() : () -> index
  %c = nvtile.operand 0 of %c0 : memref<?x8xf32>
  %view = memref.subview %c[0, 0] [%end, 8] [1, 1] : memref<?x8xf32> to memref<?x8xf32, strided<[8, 1]>>
  %rows = memref.dim %view, %c0 : memref<?x8xf32, strided<[8, 1]>>
  %pointer = nvtile.pointer %view : memref<?x8xf32, strided<[8, 1]>> -> !llvm.ptr<1>
  "test.use"(%rows, %pointer) : (index, !llvm.ptr<1>) -> ()
}

// -----

nvtile.kernel @direct_access [] #nvfp4.schedule<target = "sm_100a"> {
  %c0 = arith.constant 0 : index
  %a = nvtile.operand 0 of %c0 : memref<?xi8>
  // expected-error @+1 {{'memref.load' op cannot be answered by a parameter}}
  %x = memref.load %a[%c0] : memref<?xi8>
}
