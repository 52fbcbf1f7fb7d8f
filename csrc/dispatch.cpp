#include "dispatch.h"

#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace fastfeat {

namespace {

// From the slowest to the fastest.
std::vector<Isa> usable_sets() {
  std::vector<Isa> usable{{"baseline", 4}};
#if defined(__x86_64__)
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a, b, c, d;
  if (!__get_cpuid(0x80000001, &a, &b, &c, &d) || !has(c, bit_LZCNT)) return usable;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_MOVBE))
    return usable;
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has(b, bit_BMI | bit_BMI2)) return usable;
  // The system must also save the wide registers when it switches threads.
  constexpr unsigned kYmmState = 0x06, kZmmState = 0xe6;
  unsigned saved;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (has(saved, kYmmState) && has(b, bit_AVX2)) usable.push_back({"avx2", 8});
  if (has(saved, kZmmState) && has(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL)) {
    usable.push_back({"avx512", 16});
  }
#endif
  return usable;
}

Isa choose() {
  const std::vector<Isa> usable = usable_sets();
  const char* forced = std::getenv("FASTFEAT_ISA");
  if (!forced || !*forced) return usable.back();
  std::string names;
  for (const Isa& candidate : usable) {
    if (std::string(forced) == candidate.name) return candidate;
    names += std::string(names.empty() ? "" : " or ") + candidate.name;
  }
  throw std::invalid_argument("FASTFEAT_ISA is '" + std::string(forced) +
                              "', which this CPU cannot run. Unset it, or set it to " + names +
                              ".");
}

}  // namespace

const Isa& isa() {
  static const Isa chosen = choose();
  return chosen;
}

}  // namespace fastfeat
