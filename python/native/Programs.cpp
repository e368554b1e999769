//===- Programs.cpp - Compiles text to an object file ---------------------===//

#include "Module.h"
#include "nvfp4/Compiler/Compiler.h"
#include "nvfp4/Compiler/Files.h"
#include "nvfp4/Compiler/Object.h"
#include "nvfp4/Runner/Runner.h"
#include "nvfp4/Target/Target.h"

#include "llvm/Support/SourceMgr.h"

#include <nanobind/stl/string.h>

using namespace mlir;
using namespace mlir::nvfp4;
using namespace mlir::nvfp4::python;

/// Diagnostics go to stderr, and a failure gives None.
static nb::object compileSource(const nb::bytes &source,
                                const std::string &target,
                                const std::string &fallback,
                                const std::string &toolkit) {
  // Only a worker process compiles.
  ScratchFile::removeOnSignals();
  std::unique_ptr<MLIRContext> context = createCompilerContext();
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler(sources, context.get());
  OwningOpRef<ModuleOp> module =
      parseProgram(llvm::MemoryBuffer::getMemBufferCopy(
                       {source.c_str(), source.size()}, "<source>"),
                   sources, context.get());
  if (!module)
    return nb::none();
  CompileOptions options{target.empty() ? getDemandedTarget(*module) : target,
                         toolkit};
  if (options.target.empty())
    options.target = fallback;
  if (failed(compile(*module, options)))
    return nb::none();
  FailureOr<std::string> object = emitObject(*module);
  if (failed(object))
    return nb::none();
  return nb::make_tuple(options.target,
                        nb::bytes(object->data(), object->size()));
}

void python::bindPrograms(nb::module_ &module) {
  nb::list targets;
  for (const Target &target : getTargets())
    targets.append(target.name.str());
  module.attr("TARGETS") = nb::tuple(targets);
  module.def("compile", compileSource);
}
