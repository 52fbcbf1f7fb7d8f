// Picks the kernels of the best instruction set that this CPU has.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

// Declares `const Table& name()`, which gives the table of the instruction set in use. A folder's
// kernels.cpp is compiled once for each set, and defines `name_table` in that set's namespace.
#define FASTFEAT_DISPATCH(Table, name) \
  namespace baseline {                 \
  extern const Table name##_table;     \
  }                                    \
  namespace avx2 {                     \
  extern const Table name##_table;     \
  }                                    \
  namespace avx512 {                   \
  extern const Table name##_table;     \
  }                                    \
  inline const Table& name() { return FASTFEAT_PICK(name##_table); }

#if defined(__x86_64__)
#define FASTFEAT_PICK(table) \
  (isa().lanes == 16 ? avx512::table : isa().lanes == 8 ? avx2::table : baseline::table)
#else
#define FASTFEAT_PICK(table) baseline::table
#endif

namespace fastfeat {

struct Isa {
  const char* name;
  int lanes;  // Floats in a vector.
};

// Throws std::invalid_argument if the variable FASTFEAT_ISA names a set that cannot run here.
const Isa& isa();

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
