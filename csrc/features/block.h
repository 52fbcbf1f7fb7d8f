// The block loop: kLanes frames at a time go through every stage, one frame in each lane.
#pragma once

#include "features/bands.h"
#include "features/dither.h"
#include "features/edges.h"
#include "features/frames.h"
#include "features/spectrum.h"

namespace fastfeat::FASTFEAT_ISA {

// Up to kLanes frames of a job. Spare lanes repeat the last frame, so no stage needs a mask.
struct Block {
  int64_t first;
  int count;

  int64_t frame(int lane) const { return first + min(lane, count - 1); }
};

struct Scratch {
  Vec *signal, *bands, *features;
  float* copies;

  Scratch(const Plan& plan, void* memory)
      : signal(static_cast<Vec*>(memory)),
        bands(signal + plan.fft.size + plan.fft.spare),
        features(bands + round_up(plan.filterbank.rows, kGroup)),
        copies(reinterpret_cast<float*>(features + round_up(plan.output.rows, kStrip))) {
    // With 16 lanes the transform alone fills most of the first cache. Its last quarter holds
    // imaginary parts, which a power spectrum leaves free.
    const bool frees_quarter = plan.fft.spectrum != Spectrum::kComplex && plan.fft.size % 4 == 0;
    if (frees_quarter && features - bands <= plan.fft.size / 4)
      bands = signal + plan.fft.size / 4 * 3;
  }

  static int64_t bytes(const Plan& plan) {
    return sizeof(Vec) * (plan.fft.size + plan.fft.spare + round_up(plan.filterbank.rows, kGroup) +
                          round_up(plan.output.rows, kStrip) + plan.framing.length);
  }
};

// Returns each frame's sum, as load_frames does, if the plan needs it.
template <class Sample>
Vec load_consecutive(const Plan& plan, float scale, const Sample* samples, Vec* signal) {
  const Framing& framing = plan.framing;
  const auto load_with = [&](auto factor) {
    constexpr int kUsualShift = 160;
    return framing.shift == kUsualShift
               ? load_overlapping_frames<kUsualShift>(samples, framing, factor, signal)
               : load_overlapping_frames<0>(samples, framing, factor, signal);
  };
  const IntVec sum = scale == 1 ? load_with(One()) : load_with(scale);
  if (!plan.conditioning.remove_dc) return Vec{};
  // A sum of up to 512 int16 samples is exact in float32, so it may be taken in any order.
  if (sizeof(Sample) == sizeof(int16_t) && scale == 1 && framing.length <= 512)
    return to_float(sum);
  return sum_terms(framing.length, [&](int i) { return signal[i]; });
}

template <class Sample>
Vec load_dithered(const Plan& plan, const Job& job, Block block, const Sample* const* frames,
                  Vec* signal) {
  const int length = plan.framing.length;
  if (!plan.dither.salts && block.count == kLanes && suits_overlapping_load(plan.framing)) {
    return load_consecutive(plan, job.scale, frames[0], signal);
  }
  const auto load_with = [&](auto noise) {
    if (job.scale == 1) return load_frames(frames, length, One(), noise, signal);
    return load_frames(frames, length, job.scale, noise, signal);
  };
  if (!plan.dither.salts) return load_with(NoNoise());
  int64_t numbers[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = job.first_frame + block.frame(lane);
  return load_with(Noise(plan.dither, job.seed, numbers));
}

template <class Sample>
Vec load_block(const Plan& plan, const Job& job, Block block, const Scratch& scratch) {
  const Framing& framing = plan.framing;
  const Sample* samples = static_cast<const Sample*>(job.samples);
  const auto start = [&](int lane) { return job.start + block.frame(lane) * framing.shift; };
  const bool inside = start(0) >= 0 && start(kLanes - 1) + framing.length <= job.num_samples;
  if (inside && framing.preemphasis == 0) {
    const Sample* frames[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) frames[lane] = samples + start(lane);
    return load_dithered(plan, job, block, frames, scratch.signal);
  }
  // Frames that overlap share one copy.
  const bool overlap = framing.shift <= framing.length;
  const int step = overlap ? int(framing.shift) : framing.length;
  const int span = overlap ? (block.count - 1) * step + framing.length : framing.length;
  for (int lane = 0; lane < (overlap ? 1 : block.count); ++lane) {
    copy_span(framing, samples, job.num_samples, start(lane), span, scratch.copies + lane * step);
  }
  const float* frames[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) {
    frames[lane] = scratch.copies + min(lane, block.count - 1) * step;
  }
  return load_dithered(plan, job, block, frames, scratch.signal);
}

inline void store_block(const Vec* features, int dim, const Job& job, Block block) {
  if (job.column_stride == 1) {
    float* rows[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      rows[lane] = job.out + block.frame(lane) * job.frame_stride;
    }
    return store_rows(features, dim, rows);
  }
  for (int i = 0; i < dim; ++i) {
    float* out = job.out + i * job.column_stride + block.first;
    if (block.count == kLanes) {
      store(out, features[i]);
    } else {
      memcpy(out, features + i, block.count * sizeof(float));
    }
  }
}

// Returns a value that is finite only if the samples and all that was made of them were.
inline Vec process_block(const Plan& plan, const Job& job, Block block, const Scratch& scratch) {
  const Vec sum = job.is_int16 ? load_block<int16_t>(plan, job, block, scratch)
                               : load_block<float>(plan, job, block, scratch);
  const Vec mean = plan.conditioning.remove_dc ? sum / float(plan.framing.length) : Vec{};
  const Vec energy = frame_energy(plan, mean, scratch.signal);
  windowed_spectrum(plan, mean, Lookahead(plan, job, block.first), scratch.signal);
  const Vec total = log_filterbank(plan, scratch.signal, scratch.bands);

  Vec* features = plan.output.rows ? scratch.features : scratch.bands;
  if (plan.output.rows) multiply(plan.output, scratch.bands, features);
  if (plan.energy.source != EnergySource::kNone) {
    features[plan.energy.column] = log(max(energy, splat(plan.energy.floor)));
  }
  store_block(features, plan.dim, job, block);
  return (sum + energy + total) * 0.0f;
}

inline bool compute_features(const Plan& plan, const Job& job, void* memory) {
  const Scratch scratch(plan, memory);
  Vec probe{};
  for (int64_t first = 0; first < job.num_frames; first += kLanes) {
    // The last block repeats some frames if that fills it, since full blocks load faster.
    const int count = int(min<int64_t>(kLanes, job.num_frames));
    const Block block{min(first, job.num_frames - count), count};
    probe += process_block(plan, job, block, scratch);
  }
  return is_finite(probe);
}

}  // namespace fastfeat::FASTFEAT_ISA
