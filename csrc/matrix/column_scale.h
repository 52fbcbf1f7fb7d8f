// How the bytes of a compressed column stand for values: in three even stretches, between its
// minimum, its quartiles and its maximum.
#pragma once

#include "matrix/layouts.h"
#include "simd/lanes.h"

namespace fastfeat::FASTFEAT_ISA {

struct ColumnScale {
  SmallTable begins, spans;
};

FASTFEAT_INLINE ColumnScale column_scale(const CompressedLayout& layout, ColumnHeader header) {
  float marks[4];
  for (int k = 0; k < 4; ++k) marks[k] = mark_value(layout, header.marks[k]);
  return {{marks[0], marks[1], marks[2]},
          {marks[1] - marks[0], marks[2] - marks[1], marks[3] - marks[2]}};
}

FASTFEAT_INLINE SmallTable first_bytes() { return {0, 64, 192}; }

// 0, 1 or 2, from two comparisons, which give -1 where they hold.
FASTFEAT_INLINE IntVec stretch_of(IntVec is_past_first, IntVec is_past_second) {
  return -is_past_first - is_past_second;
}

}  // namespace fastfeat::FASTFEAT_ISA
