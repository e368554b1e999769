//===- Mirror.cpp - Copies of host arrays on a device ---------------------===//

#include "Mirror.h"
#include "Errors.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir::nvfp4;
using namespace mlir::nvfp4::python;

Mirror::Mirror(const Device &device,
               llvm::ArrayRef<std::optional<Array>> arrays)
    : addresses(arrays.size()) {
  std::vector<std::tuple<uint8_t *, uint8_t *, size_t>> spans;
  for (auto [number, array] : llvm::enumerate(arrays))
    if (array && !array->isEmpty())
      spans.emplace_back(array->getSpan().begin(), array->getSpan().end(),
                         number);
  llvm::sort(spans);

  for (auto first = spans.begin(), last = first; first != spans.end();
       first = last) {
    auto [begin, end, lowest] = *first;
    for (; last != spans.end() && std::get<0>(*last) < end; ++last)
      end = std::max(end, std::get<1>(*last));
    // Each array stays as aligned as it was, up to the most that kernels ask.
    constexpr uintptr_t alignment = 16;
    begin -= reinterpret_cast<uintptr_t>(begin) % alignment;
    buffers.push_back(check(device.upload({begin, end})));
    for (auto [start, stop, number] : llvm::make_range(first, last))
      addresses[number] =
          static_cast<char *>(buffers.back().get()) + (start - begin);
  }
}
