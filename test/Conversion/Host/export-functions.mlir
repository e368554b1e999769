// RUN: nvfp4-opt --nvfp4-record-signatures --nvfp4-export-functions \
// RUN:   --split-input-file --verify-diagnostics %s | FileCheck %s

!view = memref<?x8xf16, strided<[?, 1], offset: 4>>

func.func private @use(!view, i32)

// CHECK-LABEL: func.func @f.packed(%arg0: !llvm.ptr) {
// CHECK:         %[[POINTER:.*]] = llvm.load {{.*}} -> !llvm.ptr
// CHECK-COUNT-3: llvm.load {{.*}} -> i64
// The caller gives the first element, which is 8 bytes past the base.
// CHECK:         %[[BACK:.*]] = llvm.mlir.constant(-8 : i64)
// CHECK:         llvm.getelementptr %[[POINTER]][%[[BACK]]]
// CHECK:         call @use(

// CHECK-LABEL: func.func @f(%arg0: !llvm.ptr, %arg1: !llvm.ptr, %arg2: i64, %arg3: i64, %arg4: i32) -> i32
// CHECK:         constant @f.packed
// CHECK-COUNT-4: llvm.store
// CHECK:         %[[STATUS:.*]] = llvm.call @nvfp4_call(%arg0,
// CHECK:         return %[[STATUS]]

// CHECK-LABEL: func.func @f_workspace_size(%arg0: i64, %arg1: i32) -> i64
// CHECK-NEXT:    %[[NONE:.*]] = llvm.mlir.constant(0 : i64)
// CHECK-NEXT:    return %[[NONE]]
func.func @f(%x: !view, %n: i32) {
  call @use(%x, %n) : (!view, i32) -> ()
  return
}

// -----

// A function that is also called keeps its body, under another name.
// CHECK:       name = "inner", workspace}
// CHECK-SAME:  name = "outer", workspace}
// CHECK:       func.func private @[[BODY:inner_[0-9]+]](%arg0: index) attributes {llvm.linkage = #llvm.linkage<internal>}
// CHECK-LABEL: func.func @inner.packed(
// CHECK:         call @[[BODY]](
// CHECK-LABEL: func.func @outer.packed(
// CHECK:         call @[[BODY]](
// CHECK-LABEL: func.func @outer_workspace_size(
// CHECK:         llvm.call @nvfp4_measure_workspace(
func.func @inner(%n: index) {
  %t = nvtile.scratch(%n) : memref<?xf32>
  return
}

func.func @outer(%n: index) {
  call @inner(%n) : (index) -> ()
  return
}

// -----

func.func private @print()

func.func @may_need_none(%size: index) {
  %t = nvtile.scratch(%size) {on_demand} : memref<?xf32>
  call @print() : () -> ()
  return
}

func.func @unmeasurable() {
  %t = nvtile.scratch() : memref<4xf32>
  // expected-error @+1 {{has side effects on the host, so the workspace of 'unmeasurable' cannot be measured}}
  call @print() : () -> ()
  return
}

// -----

func.func @copies(%from: memref<4xf32>, %to: memref<4xf32>) {
  // expected-error @+1 {{'memref.copy' op would run on the host, but uses device memory}}
  memref.copy %from, %to : memref<4xf32> to memref<4xf32>
  return
}

// -----

func.func @f() {
  return
}

// expected-error @+1 {{the name 'f_workspace_size' is needed for the C form of 'f'}}
func.func private @f_workspace_size()
