//===- Simd.cpp - Choosing vector instructions at run time ----------------===//

#include "Simd.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

using namespace nvfp4::sim;

static SimdLevel processorLevel() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512vnni") &&
      __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    return SimdLevel::AVX512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return SimdLevel::AVX2;
#endif
  return SimdLevel::Portable;
}

static SimdLevel allowedLevel() {
  const char *setting = std::getenv("NVFP4_SIM_SIMD");
  std::string_view name = setting ? setting : "";
  if (name == "portable")
    return SimdLevel::Portable;
  return name == "avx2" ? SimdLevel::AVX2 : SimdLevel::AVX512;
}

SimdLevel nvfp4::sim::simdLevel() {
  static const SimdLevel level = std::min(processorLevel(), allowedLevel());
  return level;
}
