// A barrier to the optimiser.
#pragma once

#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

// The same address, but the compiler can no longer tell. Where the loads of one turn of a loop
// recur in a later turn, GCC would keep their values, and spill what the loop needs in registers.
template <class T>
FASTFEAT_INLINE const T* opaque(const T* address) {
  __asm__("" : "+r"(address));
  return address;
}

// The same value, computed here. GCC would put off a sum until it is used, and spill its terms.
FASTFEAT_INLINE Vec opaque(Vec value) {
#if defined(__SSE2__) && (FASTFEAT_LANES == 4 || FASTFEAT_AVX2 || FASTFEAT_AVX512)
  __asm__ volatile("" : "+v"(value));
#elif defined(__aarch64__) && FASTFEAT_LANES == 4
  __asm__ volatile("" : "+w"(value));
#endif
  return value;
}

}  // namespace fastfeat::FASTFEAT_ISA
