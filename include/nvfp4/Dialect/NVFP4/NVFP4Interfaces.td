//===- NVFP4Interfaces.td - What all matmuls share ---------*- tablegen -*-===//

#ifndef NVFP4_DIALECT_NVFP4_NVFP4INTERFACES_TD
#define NVFP4_DIALECT_NVFP4_NVFP4INTERFACES_TD

include "mlir/IR/OpBase.td"

def NVFP4_MatmulOpInterface : OpInterface<"MatmulOpInterface"> {
  let cppNamespace = "::mlir::nvfp4";
  let description = [{
    An op that one kernel computes: a list of problems under one schedule.
  }];
  let methods = [
    InterfaceMethod<"Returns the op's independent problems.",
      "::llvm::SmallVector<::mlir::nvfp4::Problem, 1>", "getProblems">,
    InterfaceMethod<"Returns the number of right operands in each problem.",
      "int64_t", "getNumProducts", (ins), "", "return 1;">,
    InterfaceMethod<"Returns the schedule, or null.",
      "::mlir::nvfp4::ScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<"Sets the schedule.",
      "void", "setScheduleAttr", (ins "::mlir::nvfp4::ScheduleAttr":$attr)>,
    InterfaceMethod<"Returns the stream to launch on, or null.",
      "::mlir::Value", "getStream">,
    InterfaceMethod<"Returns the scratch memory, or null.",
      "::mlir::Value", "getWorkspace">,
  ];
  let verify = "return ::mlir::nvfp4::detail::verifyMatmulOp($_op);";
}

#endif // NVFP4_DIALECT_NVFP4_NVFP4INTERFACES_TD
