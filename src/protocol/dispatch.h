// Chooses among the versions of a function that Highway compiled, by what the processor can do.
// Use it where Highway's manual has HWY_EXPORT and HWY_DYNAMIC_DISPATCH. Those need libhwy, whose
// version 1.0.3 calibrates a timer when it is loaded: milliseconds added to every run.
//
// Include it before any of Highway's headers.
#pragma once

// A file that gains by AVX-512 defines UNSPOOL_AVX512 first. It is used from Ice Lake and Zen 4 on,
// which can compress bytes and, unlike earlier processors, hardly slow down for it.
#ifdef UNSPOOL_AVX512
#define HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3)
#else
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3 | HWY_AVX3_DL)
#endif

#if defined(__x86_64__)
namespace unspool {

inline bool runs_sse4() {
  return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul") &&
         __builtin_cpu_supports("aes");
}

inline bool runs_avx2() {
  return runs_sse4() && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("fma");
}

inline bool runs_avx512() {
  return runs_avx2() && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi") &&
         __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512bitalg") &&
         __builtin_cpu_supports("avx512vpopcntdq");
}

template <typename Function>
Function* best_version(Function* baseline, decltype(baseline) sse4, decltype(baseline) avx2,
                       decltype(baseline) avx512) {
  if (avx512 != nullptr && runs_avx512()) return avx512;
  if (avx2 != nullptr && runs_avx2()) return avx2;
  return sse4 != nullptr && runs_sse4() ? sse4 : baseline;
}

}  // namespace unspool

#define UNSPOOL_DISPATCH(function)                                        \
  best_version(&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_SSE4(function), \
               HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3_DL(function))
#else
#define HWY_COMPILE_ONLY_STATIC
#define UNSPOOL_DISPATCH(function) HWY_STATIC_DISPATCH(function)
#endif
