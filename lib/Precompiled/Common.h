//===- Common.h - What nearly every library file includes -------*- C++ -*-===//
//
// The build parses these once. Files still include what they use.
//
// Add only what most files need: clang-tidy visits all of this for each one.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
