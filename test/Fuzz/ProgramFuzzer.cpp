//===- ProgramFuzzer.cpp - Parses programs, and may lower them ------------===//
//
// What parses must print as text that parses. With NVFP4_FUZZ_LOWERING, it goes
// through the whole pipeline too, which is a thousand times slower.
//
//===----------------------------------------------------------------------===//

#include "nvfp4/Compiler/Compiler.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::nvfp4;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // A context is slow to make, but never frees a type.
  static std::unique_ptr<MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % 1024 == 0)
    context = createCompilerContext();
  ScopedDiagnosticHandler ignore(context.get(), [](Diagnostic &) {});
  llvm::SourceMgr sources;
  auto parse = [&](StringRef text) {
    return parseProgram(llvm::MemoryBuffer::getMemBufferCopy(text), sources,
                        context.get());
  };

  OwningOpRef<ModuleOp> module =
      parse({reinterpret_cast<const char *>(data), size});
  if (!module)
    return 0;
  std::string printed;
  llvm::raw_string_ostream(printed) << *module;
  // MLIR reads an empty name, but does not print it as one.
  if (!StringRef(printed).contains("<<INVALID EMPTY SYMBOL>>") &&
      !parse(printed))
    llvm::report_fatal_error("this does not parse:\n" + Twine(printed));
  if (NVFP4_FUZZ_LOWERING)
    std::ignore = lower(*module, {size % 2 ? "sm_90a" : ""});
  return 0;
}
