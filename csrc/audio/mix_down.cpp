#include "audio/mix_down.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace fastfeat {
namespace {

int64_t block_size(int rate) { return std::max(rate / 2, 1); }

typedef float Quad __attribute__((vector_size(16)));
typedef int32_t Words __attribute__((vector_size(16)));

// Four samples of each of two signals.
struct Pairs {
  Quad a, b;
};

template <class Vector>
Vector load(const void* address) {
  Vector value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

Pairs load_stereo(const float* samples) {
  const Quad front = load<Quad>(samples), back = load<Quad>(samples + 4);
  return {Quad{front[0], front[2], back[0], back[2]}, Quad{front[1], front[3], back[1], back[3]}};
}

Pairs load_stereo(const int16_t* samples) {
  const Words words = load<Words>(samples), low = ((words & 0xffff) ^ 0x8000) - 0x8000;
  return {__builtin_convertvector(low, Quad), __builtin_convertvector(words >> 16, Quad)};
}

// Whether the difference of two signals has over twice the variance of their sum. At equal levels
// that is a correlation below -1/3, which unrelated channels do not reach in half a second.
template <class PairsAt>
bool are_opposed(int64_t count, PairsAt pairs_at) {
  // Separate sums in a fixed order, which give the same bits on every CPU.
  constexpr int kLanes = 8;
  Quad sum_a[2] = {}, sum_b[2] = {}, squares[2] = {}, products[2] = {};
  const int64_t whole = count / kLanes * kLanes;
  if (!whole) return false;
  const Pairs first = pairs_at(0);
  for (int64_t i = 0; i < whole; i += kLanes) {
    for (int half = 0; half < 2; ++half) {
      const Pairs pairs = pairs_at(i + 4 * half);
      // Without an offset, the variance of quiet audio survives rounding.
      const Quad x = pairs.a - first.a[0], y = pairs.b - first.b[0];
      sum_a[half] += x;
      sum_b[half] += y;
      squares[half] += x * x + y * y;
      products[half] += x * y;
    }
  }
  const auto mean = [whole](const Quad* halves) {
    double total = 0;
    for (int lane = 0; lane < kLanes; ++lane) total += halves[lane / 4][lane % 4];
    return total / double(whole);
  };
  const double mean_a = mean(sum_a), mean_b = mean(sum_b);
  const double variances = mean(squares) - mean_a * mean_a - mean_b * mean_b;
  return 6 * (mean(products) - mean_a * mean_b) < -variances;
}

template <class Sample>
bool is_opposed_stereo(const Sample* samples, int64_t count) {
  return are_opposed(count, [samples](int64_t i) { return load_stereo(samples + 2 * i); });
}

// These judge a block of `size` samples, and write those from `skipped` on.
template <class Sample>
void mix_stereo(const Sample* __restrict samples, int64_t size, int64_t skipped,
                float* __restrict out) {
  const float sign = is_opposed_stereo(samples, size) ? -1.0f : 1.0f;
  for (int64_t i = skipped; i < size; ++i)
    out[i] = (samples[2 * i] + sign * samples[2 * i + 1]) * 0.5f;
}

template <class Sample>
void mix_any(const Sample* samples, int64_t size, int64_t skipped, int channels, float* out) {
  std::vector<float> total(size), channel(size);
  for (int64_t i = 0; i < size; ++i) total[i] = samples[channels * i];
  const auto pairs_at = [&](int64_t i) {
    return Pairs{load<Quad>(&total[i]), load<Quad>(&channel[i])};
  };
  for (int c = 1; c < channels; ++c) {
    for (int64_t i = 0; i < size; ++i) channel[i] = samples[channels * i + c];
    const float sign = are_opposed(size, pairs_at) ? -1.0f : 1.0f;
    for (int64_t i = 0; i < size; ++i) total[i] += sign * channel[i];
  }
  for (int64_t i = skipped; i < size; ++i) out[i] = total[i] / float(channels);
}

template <class Sample>
void mix(const Sample* samples, int64_t count, int channels, int rate, float* out) {
  const int64_t size = std::min(block_size(rate), count);
  for (int64_t done = 0; done < count; done += size) {
    // A short last block is judged together with the samples before it.
    const int64_t start = std::min(done, count - size);
    const Sample* block = samples + start * channels;
    if (channels == 2) mix_stereo(block, size, done - start, out + start);
    if (channels != 2) mix_any(block, size, done - start, channels, out + start);
  }
}

}  // namespace

SampleRange mix_down_range(SampleRange wanted, int64_t length, int rate) {
  const int64_t size = block_size(rate);
  const int64_t first = std::min(wanted.first, std::max<int64_t>(length - size, 0));
  return {first / size * size, (wanted.last + size - 1) / size * size};
}

void mix_down(const int16_t* samples, int64_t count, int channels, int rate, float* out) {
  mix(samples, count, channels, rate, out);
}

void mix_down(const float* samples, int64_t count, int channels, int rate, float* out) {
  mix(samples, count, channels, rate, out);
}

bool are_opposed(const float* stereo, int64_t count) { return is_opposed_stereo(stereo, count); }

}  // namespace fastfeat
