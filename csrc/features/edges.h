// Copies out the frames that cannot be read in place: padded or pre-emphasised ones.
#pragma once

#include "features/plan.h"
#include "simd/vec.h"

namespace fastfeat::FASTFEAT_ISA {

// The sample that stands at `index` of the mirrored signal; the mirroring may wrap many times.
inline int64_t mirror(int64_t index, int64_t size, Edges edges) {
  // Kaldi repeats the edge sample; numpy's "reflect" does not.
  const int repeat = edges == Edges::kSymmetric;
  const int64_t period = max<int64_t>(2 * (size - 1 + repeat), 1);
  if (index < 0) index = -index - repeat;
  if (index >= period) index %= period;
  return index < size ? index : period - repeat - index;
}

template <class Sample>
void copy_span(const Framing& framing, const Sample* signal, int64_t size, int64_t start,
               int length, float* __restrict out) {
  const float preemphasis = framing.preemphasis;
  const auto copy_padded = [&](int begin, int end) {
    for (int i = begin; i < end; ++i) {
      int64_t t = start + i;
      if (t < 0 || t >= size) {
        out[i] = 0;
        if (framing.edges == Edges::kZeros || size == 0) continue;
        t = mirror(t, size, framing.edges);
      }
      out[i] = t > 0 ? signal[t] - preemphasis * signal[t - 1] : signal[t];
    }
  };
  const int begin = int(min<int64_t>(max<int64_t>(1 - start, 0), length));
  const int end = int(min<int64_t>(max<int64_t>(size - start, begin), length));
  copy_padded(0, begin);
  for (int i = begin; i < end; ++i) {
    out[i] = signal[start + i] - preemphasis * signal[start + i - 1];
  }
  copy_padded(end, length);
}

}  // namespace fastfeat::FASTFEAT_ISA
