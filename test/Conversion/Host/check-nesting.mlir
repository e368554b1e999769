// RUN: nvfp4-opt %s --nvfp4-check-nesting --verify-diagnostics

// A chain of calls may be as deep as the limit, with the module's own level.
// RUN: %python %S/Inputs/call_chain.py 255 | nvfp4-opt --nvfp4-check-nesting -o /dev/null
// RUN: %python %S/Inputs/call_chain.py 256 | not nvfp4-compile - 2>&1 | FileCheck %s
// CHECK: error: expected regions and calls to be nested at most 256 deep

func.func @recursive() {
  // expected-error @+1 {{and no recursion}}
  call @recursive() : () -> ()
  return
}
