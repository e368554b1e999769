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
      "int64_t", "getNumProducts">,
    InterfaceMethod<"Returns the epilogue's block, or null.",
      "::mlir::Block *", "getEpilogueBody", (ins), "", [{
        auto regions = $_op.getEpilogue();
        return regions.empty() ? nullptr : &regions.front().front();
      }]>,
    InterfaceMethod<[{
        Builds an op of this kind and with this one's stream, workspace and
        schedule, for other problems and with a copy of `epilogue`, if any.
      }],
      "::mlir::Operation *", "cloneWith",
      (ins "::mlir::OpBuilder &":$builder,
           "::llvm::ArrayRef<::mlir::nvfp4::Problem>":$problems,
           "::mlir::Block *":$epilogue), "", [{
        return ConcreteOp::create(builder, $_op.getLoc(), problems, epilogue,
                                  $_op.getStream(), $_op.getWorkspace(),
                                  $_op.getScheduleAttr());
      }]>,
    InterfaceMethod<"Returns the schedule, or null.",
      "::mlir::nvfp4::ScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<"Sets the schedule.",
      "void", "setScheduleAttr", (ins "::mlir::nvfp4::ScheduleAttr":$attr)>,
    InterfaceMethod<"Returns the stream to launch on, or null.",
      "::mlir::Value", "getStream">,
    InterfaceMethod<"Returns the scratch memory, or null.",
      "::mlir::Value", "getWorkspace">,
  ];
}

#endif // NVFP4_DIALECT_NVFP4_NVFP4INTERFACES_TD
