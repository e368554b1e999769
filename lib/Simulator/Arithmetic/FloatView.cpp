//===- FloatView.cpp - Floating-point values in registers -----------------===//

#include "Arithmetic/FloatView.h"

namespace nvfp4::sim {

FloatView::FloatView(const Decoder &decoder, Type type)
    : stride(type.bits / type.count), count(type.count) {
  using namespace formats;
  static constexpr std::pair<std::string_view, FloatFormat> known[] = {
      {"f64", f32},   {"f32", f32},   {"tf32", tf32}, {"f16", f16},
      {"bf16", bf16}, {"e4m3", e4m3}, {"e5m2", e5m2}, {"e2m3", e2m3},
      {"e3m2", e3m2}, {"e2m1", e2m1}};
  const auto *entry = std::ranges::find_if(
      known, [&](const auto &one) { return type.name.starts_with(one.first); });
  if (entry == std::end(known))
    decoder.unsupported(concat("it does not take .", type.name));
  format = entry->second;
  if (format == tf32)
    padding = 32 - tf32.width();
}

Rounding takeRounding(Decoder &decoder) {
  int choice = decoder.takeOneOf({"rn", "rna", "rz", "rm", "rp"});
  return choice < 0 ? Rounding::NearestEven : static_cast<Rounding>(choice);
}

double floatExtremum(double a, double b, bool maximum, bool keepNaN) {
  if (std::isnan(a) || std::isnan(b))
    return std::isnan(a) == keepNaN ? a : b;
  bool less = a == b ? std::signbit(a) : a < b;
  return less == maximum ? b : a;
}

} // namespace nvfp4::sim
