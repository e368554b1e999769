//===- Separation.cpp - Keeps outputs apart from other buffers ------------===//

#include "Separation.h"
#include "Call.h"
#include "CheckTable.h"
#include "Overlap.h"

#include <algorithm>
#include <alloca.h>

using namespace nvfp4rt;

namespace {
/// One of the buffers in a list.
struct Buffer {
  Span span;
  OperandCursor start;
  int64_t number;
  /// Among outputs in the order of their addresses: the highest end so far.
  uint64_t highestEnd;

  Operand read() const {
    Operand operand;
    OperandCursor(start).read(&operand, 1);
    return operand;
  }
};
} // namespace

template <typename Visit>
static void forEachBuffer(const abi::Operands &list, int64_t count,
                          Visit visit) {
  OperandCursor cursor{list.types, list.values};
  Operand operand;
  for (int64_t number = 0; number < count; ++number) {
    OperandCursor start = cursor;
    cursor.read(&operand, 1);
    visit(Buffer{operand.getSpan(), start, number, 0});
  }
}

/// Calls `meet(output, buffer)` for each output and each other buffer whose
/// spans meet. An op may have thousands of groups, so the outputs are sorted.
template <typename IsOutput, typename Meet>
static void forEachMeeting(const abi::Operands &list, int64_t count,
                           int64_t numOutputs, IsOutput isOutput, Meet meet) {
  auto *first =
      static_cast<Buffer *>(alloca((numOutputs + 1) * sizeof(Buffer)));
  Buffer *last = first;
  forEachBuffer(list, count, [&](const Buffer &buffer) {
    if (isOutput(buffer.number))
      *last++ = buffer;
  });
  std::sort(first, last, [](const Buffer &a, const Buffer &b) {
    return a.span.begin < b.span.begin;
  });
  uint64_t highestEnd = 0;
  for (Buffer *output = first; output != last; ++output)
    output->highestEnd = highestEnd = std::max(highestEnd, output->span.end);

  forEachBuffer(list, count, [&](const Buffer &buffer) {
    const Buffer *output =
        std::partition_point(first, last, [&](const Buffer &candidate) {
          return candidate.highestEnd <= buffer.span.begin;
        });
    for (; output != last && output->span.begin < buffer.span.end; ++output)
      if (output->number != buffer.number && output->span.meets(buffer.span) &&
          isCallLive())
        meet(*output, buffer);
  });
}

/// Whether each element of `input` is the very element of `output` that it is
/// read for, as when a residual is updated in place.
static bool isSameElementwise(const Operand &output,
                              const abi::OperandRule &outputRule,
                              const Operand &input,
                              const abi::OperandRule &inputRule) {
  if (inputRule.written || input.address != output.address ||
      input.rank != output.rank || input.elementBytes != output.elementBytes)
    return false;
  for (int64_t dim = 0; dim < output.rank; ++dim) {
    const abi::DimensionRule *same = std::find_if(
        inputRule.dimensions, inputRule.dimensions + input.rank,
        [&](const abi::DimensionRule &rule) {
          return memcmp(&rule, &outputRule.dimensions[dim], sizeof(rule)) == 0;
        });
    int64_t inputDim = same - inputRule.dimensions;
    if (inputDim == input.rank ||
        (output.sizes[dim] > 1 &&
         input.strides[inputDim] != output.strides[dim]))
      return false;
  }
  return true;
}

void nvfp4rt::checkOutputsAreApart(const abi::Check &check, const char *names,
                                   const abi::Operands &list) {
  const abi::OperandRule *rules = getOperandRules(check);
  int64_t each = check.numOperands;
  int64_t outputs =
      std::count_if(rules, rules + each,
                    [](const abi::OperandRule &rule) { return rule.written; });
  auto getRule = [&](int64_t number) -> const abi::OperandRule & {
    return rules[number < each ? number : number % each];
  };
  auto meet = [&](const Buffer &output, const Buffer &other) {
    Operand written = output.read(), operand = other.read();
    if ((output.number / each == other.number / each &&
         isSameElementwise(written, getRule(output.number), operand,
                           getRule(other.number))) ||
        !mayOverlap(written, operand))
      return;
    fail(NVFP4_ERROR_ARGUMENT, "%s: expected %s not to overlap %s", names,
         OperandName(check, names, output.number).text,
         OperandName(check, names, other.number).text);
  };
  if (outputs > 0)
    forEachMeeting(
        list, list.problems * each, list.problems * outputs,
        [&](int64_t number) { return getRule(number).written; }, meet);
}

void nvfp4_rt_check_apart(const abi::Separation *separation, const char *names,
                          const abi::Operands *operands) {
  if (!isCallLive() || !checkVersion(separation->version))
    return;
  const int64_t *ends = following<int64_t>(separation);
  auto refuse = [&](const char *output, const Buffer &other) {
    fail(NVFP4_ERROR_ARGUMENT, "%s: expected %s not to overlap %s", names,
         output, findName(names, 1 + other.number));
  };
  forEachMeeting(
      *operands, operands->problems, separation->numOutputs,
      [&](int64_t number) { return number < separation->numOutputs; },
      [&](const Buffer &output, const Buffer &other) {
        if (other.number > output.number &&
            other.number < ends[output.number] &&
            mayOverlap(output.read(), other.read()))
          refuse(findName(names, 1 + output.number), other);
      });
  forEachBuffer(*operands, operands->problems, [&](const Buffer &buffer) {
    if (overlapsFreeWorkspace(buffer.read(), buffer.span))
      refuse("the call's workspace", buffer);
  });
}
