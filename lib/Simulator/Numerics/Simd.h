//===- Simd.h - Choosing vector instructions at run time --------*- C++ -*-===//

#ifndef NVFP4_SIMULATOR_NUMERICS_SIMD_H
#define NVFP4_SIMULATOR_NUMERICS_SIMD_H

#if defined(__x86_64__)
#define NVFP4_TARGET_AVX2 [[gnu::target("avx2,fma")]]
#define NVFP4_TARGET_AVX512                                                    \
  [[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]]
#else
#define NVFP4_TARGET_AVX2
#define NVFP4_TARGET_AVX512
#endif

namespace nvfp4::sim {

enum class SimdLevel { Portable, AVX2, AVX512 };

/// The best level that the processor has and NVFP4_SIM_SIMD allows.
SimdLevel simdLevel();

namespace detail {
template <typename Body>
NVFP4_TARGET_AVX512 [[gnu::flatten]] void runWithAVX512(const Body &body) {
  body();
}
template <typename Body>
NVFP4_TARGET_AVX2 [[gnu::flatten]] void runWithAVX2(const Body &body) {
  body();
}
} // namespace detail

/// Calls a copy of `body` whose loops are compiled for `simdLevel()`. Functions
/// that it calls take part if they are always inlined.
template <typename Body>
void runVectorized(const Body &body) {
  switch (simdLevel()) {
  case SimdLevel::AVX512:
    return detail::runWithAVX512(body);
  case SimdLevel::AVX2:
    return detail::runWithAVX2(body);
  case SimdLevel::Portable:
    return body();
  }
}

} // namespace nvfp4::sim

#endif // NVFP4_SIMULATOR_NUMERICS_SIMD_H
