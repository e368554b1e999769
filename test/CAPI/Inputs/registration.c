// Lowers the program on stdin through MLIR's own C API.

#include "nvfp4-c/Registration.h"
#include "mlir-c/Pass.h"

#include <assert.h>
#include <stdio.h>

static void print(MlirStringRef text, void *file) {
  fwrite(text.data, 1, text.length, file);
}

int main(void) {
  fputs("dialect: ", stderr);
  print(mlirDialectHandleGetNamespace(mlirGetDialectHandle__nvfp4__()), stderr);

  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  nvfp4_register_dialects(registry);
  nvfp4_register_passes();
  nvfp4_register_passes();
  MlirContext context = mlirContextCreateWithRegistry(registry, false);

  static char source[4096];
  size_t length = fread(source, 1, sizeof(source) - 1, stdin);
  MlirModule module =
      mlirModuleCreateParse(context, mlirStringRefCreate(source, length));
  assert(!mlirModuleIsNull(module));

  MlirPassManager passes = mlirPassManagerCreate(context);
  assert(mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
      mlirPassManagerGetAsOpPassManager(passes),
      mlirStringRefCreateFromCString("lower-to-nvvm"), print, stderr)));
  assert(mlirLogicalResultIsSuccess(
      mlirPassManagerRunOnOp(passes, mlirModuleGetOperation(module))));
  mlirOperationDump(mlirModuleGetOperation(module));

  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  mlirDialectRegistryDestroy(registry);
  return 0;
}
