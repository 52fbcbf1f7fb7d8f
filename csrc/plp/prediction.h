// The cepstra of an all-pole model of each frame's bands, one frame in each lane. See Hermansky,
// "Perceptual linear predictive (PLP) analysis of speech" (1990).
#pragma once

#include "plp/kernels.h"
#include "simd/exponential.h"
#include "simd/transpose.h"

namespace fastfeat::FASTFEAT_ISA {

constexpr float kSmallestNormal = 0x1p-126f;

FASTFEAT_INLINE Vec load_column(const float* const* rows, int column) {
  float values[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) values[lane] = rows[lane][column];
  return load<Vec>(values);
}

inline void autocorrelate(const PredictionPlan& plan, const float* const* rows, Vec* correlation) {
  for (int lag = 0; lag <= plan.order; ++lag) correlation[lag] = Vec{};
  const auto add_band = [&](int band, Vec logs) {
    const Vec loudness = unfused_exp(logs);
    for (int lag = 0; lag <= plan.order; ++lag) {
      correlation[lag] += loudness * plan.cosines[lag * plan.bands + band];
    }
  };
  int band = 0;
  for (; band + 4 <= plan.bands; band += 4) {
    Vec tile[4];
    load_tile(rows, band, tile);
    for (int i = 0; i < 4; ++i) add_band(band + i, tile[i]);
  }
  for (; band < plan.bands; ++band) add_band(band, load_column(rows, band));
}

// Levinson's recursion. a[1] to a[order] predict a sample from those before it. Returns the power
// of what they leave. The bounds act only where rounding has broken the recursion.
inline Vec fit_predictor(const Vec* correlation, int order, Vec* a) {
  Vec error = correlation[0];
  for (int m = 1; m <= order; ++m) {
    Vec unexplained = correlation[m];
    for (int j = 1; j < m; ++j) unexplained -= a[j] * correlation[m - j];
    const Vec reflection = min(max(unexplained / error, splat(-1)), splat(1));
    for (int low = 1, high = m - 1; low <= high; ++low, --high) {
      const Vec a_low = a[low], a_high = a[high];
      a[low] = a_low - reflection * a_high;
      a[high] = a_high - reflection * a_low;
    }
    a[m] = reflection;
    error = max(error * max(1.0f - reflection * reflection, splat(1e-5f)), splat(kSmallestNormal));
  }
  return error;
}

// Fills c[1] to c[count - 1].
inline void predictor_to_cepstra(const Vec* a, int count, Vec* c) {
  for (int n = 1; n < count; ++n) {
    Vec sum{};
    for (int k = 1; k < n; ++k) sum += float(k) * c[k] * a[n - k];
    c[n] = a[n] + sum / float(n);
  }
}

inline bool predict(const PredictionPlan& plan, const float* logs, int64_t frames, float* out) {
  constexpr int kRoom = PredictionPlan::kMaxOrder + 2;
  Vec correlation[kRoom], predictor[kRoom], cepstra[kRoom], overflow{};
  for (int64_t first = 0; first < frames; first += kLanes) {
    const float* rows[kLanes];
    float* out_rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t frame = min(first + lane, frames - 1);  // Spare lanes repeat the last frame.
      rows[lane] = logs + frame * (plan.bands + plan.has_energy);
      out_rows[lane] = out + frame * plan.ceps;
    }
    autocorrelate(plan, rows, correlation);
    const Vec error = fit_predictor(correlation, plan.order, predictor);
    predictor_to_cepstra(predictor, plan.ceps, cepstra);
    cepstra[0] = max(log(error), splat(kSmallestNormal));  // Kaldi floors the log, not the power.
    for (int n = 0; n < plan.ceps; ++n) {
      cepstra[n] *= plan.gains[n];
      overflow += cepstra[n] * 0.0f;
    }
    if (plan.has_energy) cepstra[0] = load_column(rows, plan.bands);
    cepstra[plan.ceps] = cepstra[0];
    store_rows(cepstra + plan.c0_last, plan.ceps, out_rows);
  }
  return is_finite(overflow);
}

}  // namespace fastfeat::FASTFEAT_ISA
