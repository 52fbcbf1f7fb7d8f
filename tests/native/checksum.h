// One line for an array of results.
#pragma once

#include <cstdint>
#include <cstdio>

namespace fastfeat {

template <class T>
void print(const char* what, int which, const T* values, size_t count) {
  uint64_t hash = 0xcbf29ce484222325;  // FNV-1a.
  const auto* bytes = reinterpret_cast<const uint8_t*>(values);
  for (size_t i = 0; i < count * sizeof(T); ++i) hash = (hash ^ bytes[i]) * 0x100000001b3;
  std::printf("%s %d %016llx\n", what, which, static_cast<unsigned long long>(hash));
}

}  // namespace fastfeat
