// Picks the kernels of the best instruction set that this CPU has.
#pragma once

#include <cstddef>
#include <memory>

#include "kernels.h"

namespace fastfeat {

// Throws std::invalid_argument if the variable FASTFEAT_ISA names a set that cannot run here.
const Kernels& kernels();

// Uninitialised memory on a cache line's boundary, which suits every lane type.
class AlignedBytes {
 public:
  explicit AlignedBytes(size_t size) : memory_(new char[size + kAlignment]) {}

  void* get() const { return memory_.get() + -uintptr_t(memory_.get()) % kAlignment; }

 private:
  static constexpr size_t kAlignment = 64;
  std::unique_ptr<char[]> memory_;
};

}  // namespace fastfeat
