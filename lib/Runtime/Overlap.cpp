//===- Overlap.cpp - Whether two views share a byte -----------------------===//
//
// A byte of one view lies some strides above that view's lowest byte, and a
// byte of the other some strides below its highest. They are the same byte if
// all of those strides add up to the distance between the two ends.
//
//===----------------------------------------------------------------------===//

#include "Overlap.h"
#include "Call.h"

#include <algorithm>
#include <cstdlib>

using namespace nvfp4rt;

namespace {
/// A sum of strides, each taken from 0 to some number of times.
class StrideSum {
public:
  void add(const Operand &operand) {
    addTerm({1, operand.elementBytes - 1});
    for (int64_t dim = 0; dim < operand.rank; ++dim)
      if (operand.sizes[dim] > 1)
        addTerm({std::abs(operand.strides[dim]) * operand.elementBytes,
                 operand.sizes[dim] - 1});
  }

  bool mayEqual(int64_t total) {
    std::sort(terms, terms + count,
              [](const Term &a, const Term &b) { return a.stride < b.stride; });
    mergeRuns();
    return search(count, total);
  }

private:
  struct Term {
    int64_t stride, most;
    /// The largest sum of the terms with smaller strides.
    int64_t below = 0;
  };

  void addTerm(Term term) {
    if (term.stride > 0 && term.most > 0)
      terms[count++] = term;
  }

  /// Two terms are one if the smaller fills the gaps that the larger leaves.
  /// Most pairs of views then have a term for their rows and one within a row.
  void mergeRuns() {
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      Term term = terms[i];
      if (kept > 0) {
        Term &last = terms[kept - 1];
        if (term.stride % last.stride == 0 &&
            term.stride / last.stride <= last.most + 1) {
          last.most += term.stride / last.stride * term.most;
          continue;
        }
        term.below = last.below + last.stride * last.most;
      }
      terms[kept++] = term;
    }
    count = kept;
  }

  /// Tries each multiple of the largest of the first `open` strides that leaves
  /// the others something that is within their reach.
  bool search(int64_t open, int64_t total) {
    if (open == 0)
      return total == 0;
    auto [stride, most, below] = terms[open - 1];
    for (int64_t times = std::min(most, total / stride);
         times >= 0 && total - times * stride <= below; --times)
      if (--stepsLeft < 0 || search(open - 1, total - times * stride))
        return true;
    return false;
  }

  Term terms[2 * (abi::maxRank + 1)];
  int64_t count = 0;
  int64_t stepsLeft = 1 << 20;
};
} // namespace

bool nvfp4rt::mayOverlap(const Operand &a, const Operand &b) {
  Span first = a.getSpan(), second = b.getSpan();
  if (!first.meets(second))
    return false;
  if (std::max(first.end, second.end) > Operand::maxAddress)
    return true;
  StrideSum sum;
  sum.add(a);
  sum.add(b);
  return sum.mayEqual(second.end - 1 - first.begin);
}

bool nvfp4rt::overlapsFreeWorkspace(const Operand &operand, Span span) {
  const CallWorkspace *workspace = currentWorkspace();
  if (!workspace || !workspace->begin || workspace->used >= workspace->size)
    return false;
  uint64_t begin = uint64_t(workspace->begin) + workspace->used;
  uint64_t bytes =
      std::min(workspace->size - workspace->used, Operand::maxAddress / 2);
  return span.meets({begin, begin + bytes}) &&
         mayOverlap(operand, {begin, 1, 1, {int64_t(bytes)}, {1}});
}
