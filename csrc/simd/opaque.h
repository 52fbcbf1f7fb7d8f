// A barrier to the optimiser.
#pragma once

#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

// The same address, but the compiler can no longer tell. Where the loads of one turn of a loop
// recur in a later turn, GCC would keep their values, and spill what the loop needs in registers.
FASTFEAT_INLINE const float* opaque(const float* address) {
  __asm__("" : "+r"(address));
  return address;
}

}  // namespace fastfeat::FASTFEAT_ISA
