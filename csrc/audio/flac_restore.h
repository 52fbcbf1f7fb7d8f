// Turns residuals into samples. Prediction is serial within a subframe, so each takes one lane.
//
// The sum of a prediction can need 45 bits, but a sample depends only on the `bits` bits above its
// lowest `shift`. Weights are scaled so that those are the top of a 32-bit word, and what overflows
// does not matter. Above 16 bits a sample they may not fit; then the samples' lowest bits are
// summed apart, and only their carry is added.
#pragma once

#include "audio/flac_frame.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA {

struct LanePredictors {
  UintVec weights[Subframe::kMaxOrder];
  IntVec spare_bits;  // 32, less a sample's.
  IntVec split_bits;  // Of each sample, the lowest that are summed apart. At most 8.
  UintVec wasted;
  int32_t* rows[kLanes];
  int size, order;
  bool any_split;
};

// Lanes beyond `count` repeat the last subframe.
inline LanePredictors gather_predictors(const Subframe* subframes, int count) {
  LanePredictors lanes{};
  for (int lane = 0; lane < kLanes; ++lane) {
    const Subframe& subframe = subframes[min(lane, count - 1)];
    const int room = 32 - subframe.bits - subframe.shift;
    for (int j = 0; j < subframe.order; ++j) {
      lanes.weights[j][lane] = uint32_t(subframe.weights[j]) << max(room, 0);
    }
    lanes.spare_bits[lane] = 32 - subframe.bits;
    lanes.split_bits[lane] = max(-room, 0);
    lanes.wasted[lane] = subframe.wasted;
    lanes.rows[lane] = subframe.values;
    lanes.size = max(lanes.size, subframe.size);
    lanes.order = max(lanes.order, subframe.order);
    lanes.any_split |= room < 0;
  }
  return lanes;
}

// The inverse of load_tile.
FASTFEAT_INLINE void store_tile(int32_t* const* rows, int at, Vec (&tile)[4]) {
  transpose_quarters(tile);
  FASTFEAT_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) {
    const float* quarter = reinterpret_cast<const float*>(&tile[lane % 4]) + lane / 4 * 4;
    store(rows[lane] + at, load<Quad>(quarter));
  }
}

// Adds the latest sample last, since only it has to be waited for.
template <int kOrder>
FASTFEAT_INLINE UintVec add_products(UintVec sum, const UintVec* weights, const UintVec* oldest) {
  FASTFEAT_UNROLL
  for (int j = 0; j < kOrder; ++j) sum += weights[kOrder - 1 - j] * oldest[j];
  return sum;
}

template <int kOrder, bool kSplit>
FASTFEAT_NOINLINE void predict(const LanePredictors& given) {
  const LanePredictors lanes = given;  // A copy, which no store can be suspected of changing.
  const UintVec low_mask = ((UintVec{} + 1) << (UintVec)lanes.split_bits) - 1;
  UintVec high[kOrder + 4] = {}, low[kOrder + 4] = {};
  for (int at = 0; at < lanes.size; at += 4) {
    Vec tile[4];
    load_tile(lanes.rows, at, tile);
    FASTFEAT_UNROLL
    for (int i = 0; i < 4; ++i) {
      const UintVec folded = (UintVec)tile[i];
      const UintVec residual = folded >> 1 ^ -(folded & 1);
      UintVec sum = residual << (UintVec)lanes.spare_bits;
      if (kSplit) {
        const IntVec low_sum = (IntVec)add_products<kOrder>(UintVec{}, lanes.weights, low + i);
        sum += (UintVec)(low_sum >> lanes.split_bits);
      }
      sum = add_products<kOrder>(sum, lanes.weights, high + i);
      const IntVec sample = (IntVec)sum >> lanes.spare_bits;
      high[kOrder + i] = (UintVec)(kSplit ? sample >> lanes.split_bits : sample);
      if (kSplit) low[kOrder + i] = (UintVec)sample & low_mask;
      tile[i] = (Vec)((UintVec)sample << lanes.wasted);
    }
    FASTFEAT_UNROLL
    for (int j = 0; j < kOrder; ++j) {
      high[j] = high[j + 4];
      if (kSplit) low[j] = low[j + 4];
    }
    store_tile(lanes.rows, at, tile);
  }
}

template <int kOrder>
void predict_up_to(const LanePredictors& lanes) {
  lanes.any_split ? predict<kOrder, true>(lanes) : predict<kOrder, false>(lanes);
}

inline void restore_subframes(const Subframe* subframes, int count) {
  for (int first = 0; first < count; first += kLanes) {
    const LanePredictors lanes = gather_predictors(subframes + first, count - first);
    if (lanes.order <= 4) {
      predict_up_to<4>(lanes);
    } else if (lanes.order <= 8) {
      predict_up_to<8>(lanes);
    } else if (lanes.order <= 12) {
      predict_up_to<12>(lanes);
    } else {
      predict_up_to<Subframe::kMaxOrder>(lanes);
    }
  }
}

inline void undo_stereo(Stereo stereo, const Subframe* pair) {
  int32_t* __restrict left = pair[0].values;
  int32_t* __restrict right = pair[1].values;
  const int size = pair[0].size;
  if (stereo == Stereo::kLeftSide) {
    for (int i = 0; i < size; ++i) right[i] = left[i] - right[i];
  } else if (stereo == Stereo::kSideRight) {
    for (int i = 0; i < size; ++i) left[i] += right[i];
  } else if (stereo == Stereo::kMidSide) {
    for (int i = 0; i < size; ++i) {
      const int32_t side = right[i];
      right[i] = left[i] - (side >> 1);
      left[i] = right[i] + side;
    }
  }
}

template <class Sample>
void write_samples(const FlacFormat& format, const Subframe* subframes, int first, int count,
                   Sample* __restrict out) {
  const auto on_int16_scale = [spare = 32 - format.bits](int32_t sample) {
    const int32_t full = int32_t(uint32_t(sample) << spare);
    return sizeof(Sample) == 2 ? Sample(full >> 16) : Sample(full * (1.0f / 65536));
  };
  const int channels = format.channels;
  const int32_t* left = subframes[0].values + first;
  // The compiler vectorises only loops whose stride it knows.
  if (channels == 1) {
    for (int i = 0; i < count; ++i) out[i] = on_int16_scale(left[i]);
  } else if (channels == 2) {
    const int32_t* right = subframes[1].values + first;
    for (int i = 0; i < count; ++i) {
      out[2 * i] = on_int16_scale(left[i]);
      out[2 * i + 1] = on_int16_scale(right[i]);
    }
  } else {
    for (int channel = 0; channel < channels; ++channel) {
      const int32_t* row = subframes[channel].values + first;
      for (int i = 0; i < count; ++i) out[i * channels + channel] = on_int16_scale(row[i]);
    }
  }
}

}  // namespace fastfeat::FASTFEAT_ISA
