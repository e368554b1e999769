// RUN: nvfp4-opt --nvfp4-select-schedule=target=sm_100a %s | FileCheck %s
// RUN: not nvfp4-opt --nvfp4-select-schedule=target=sm_103a %s 2>&1 | FileCheck %s --check-prefix=OTHER
// RUN: not nvfp4-opt --nvfp4-select-schedule=target=sm_75 %s 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// CHECK: #nvfp4.schedule<target = "sm_100a", tile =
// OTHER: error: 'nvfp4.grouped_matmul' op expected a schedule for sm_103a, but got one for sm_100a
// UNKNOWN: error: unknown target 'sm_75'; the targets are sm_100a, sm_103a
func.func @f() {
  nvfp4.grouped_matmul lhs() rhs() outs() {schedule = #nvfp4.schedule<target = "sm_100a">}
  return
}
