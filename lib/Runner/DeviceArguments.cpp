//===- DeviceArguments.cpp - Arguments on a device ------------------------===//

#include "nvfp4/Runner/Arguments.h"

#include "llvm/Support/CrashRecoveryContext.h"

#include <cstring>

using namespace mlir;
using namespace mlir::nvfp4;
using llvm::Error;

static int64_t getWord(const Parameter &parameter, const HostArgument &argument,
                       const void *address) {
  const Layout &layout = argument.array.layout;
  switch (parameter.kind) {
  case Parameter::Kind::Pointer:
    return intptr_t(address);
  case Parameter::Kind::Size:
    return layout.sizes[parameter.dim];
  case Parameter::Kind::Stride:
    return layout.strides[parameter.dim];
  case Parameter::Kind::Scalar:
    return argument.scalar;
  }
  llvm_unreachable("unknown parameter kind");
}

llvm::Expected<DeviceArguments>
DeviceArguments::upload(const Device &device, const CompiledFunction &function,
                        const HostArguments &arguments) {
  DeviceArguments result(device, function);
  for (const HostArgument &argument : arguments) {
    const HostArray &array = argument.array;
    DeviceBuffer &buffer = result.buffers.emplace_back();
    if (Error error = device.upload(array.bytes).moveInto(buffer))
      return error;
    result.addresses.push_back(static_cast<char *>(buffer.get()) +
                               array.layout.offset * array.elementBytes);
  }
  for (const Parameter &parameter : function.signature.getParameters())
    result.words.push_back(getWord(parameter, arguments[parameter.argument],
                                   result.getAddress(parameter.argument)));

  size_t bytes = function.getWorkspaceSize(result.words.data());
  if (Error error = device.allocate(bytes).moveInto(result.workspace))
    return error;
  result.settings.workspace = result.workspace.get();
  result.settings.workspace_size = bytes;
  // A workspace may hold anything, so it should not happen to hold zeros.
  if (bytes != 0)
    if (Error error =
            NVFP4_CUDA(device, cuMemsetD8, CUdeviceptr(result.workspace.get()),
                       HostArray::kUntouched, bytes))
      return error;
  return result;
}

Error DeviceArguments::launch(CUstream stream) {
  settings.stream = stream;
  // The host code is the user's. This recovers only in a tool that enables it.
  llvm::CrashRecoveryContext recovery;
  int32_t status = NVFP4_SUCCESS;
  if (!recovery.RunSafely(
          [&] { status = function->call(settings, words.data()); }))
    return llvm::createStringError(
        "the call crashed (%s); look in its host code for a division by zero, "
        "a failed assertion or a bad address",
        strsignal(recovery.RetCode - 128));
  if (status == NVFP4_SUCCESS)
    return Error::success();
  return llvm::createStringError(Twine(settings.message));
}

Error DeviceArguments::download(HostArguments &arguments) const {
  if (Error error = NVFP4_CUDA(*device, cuStreamSynchronize, nullptr))
    return error;
  for (auto [argument, buffer] : llvm::zip(arguments, buffers))
    if (Error error = device->download(buffer.get(), argument.array.bytes))
      return error;
  return Error::success();
}
