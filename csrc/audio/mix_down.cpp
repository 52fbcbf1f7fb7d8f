#include "audio/mix_down.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

namespace fastfeat {
namespace {

int64_t block_size(int rate) { return std::max(rate / 2, 1); }

// Whether the difference of two signals has over twice the variance of their sum. At equal levels
// that is a correlation below -1/3, which unrelated channels do not reach in half a second.
bool are_opposed(const float* a, const float* b, int64_t count) {
  // Separate sums in a fixed order, which give the same bits on every CPU.
  constexpr int kLanes = 8;
  typedef float Quad __attribute__((vector_size(16)));
  Quad sum_a[2] = {}, sum_b[2] = {}, squares[2] = {}, products[2] = {};
  const int64_t whole = count / kLanes * kLanes;
  for (int64_t i = 0; i < whole; i += kLanes) {
    for (int half = 0; half < 2; ++half) {
      Quad x, y;
      std::memcpy(&x, a + i + 4 * half, sizeof x);
      std::memcpy(&y, b + i + 4 * half, sizeof y);
      // Without an offset, the variance of quiet audio survives rounding.
      x -= a[0];
      y -= b[0];
      sum_a[half] += x;
      sum_b[half] += y;
      squares[half] += x * x + y * y;
      products[half] += x * y;
    }
  }
  const auto mean = [whole](const Quad* halves) {
    double total = 0;
    for (int lane = 0; lane < kLanes; ++lane) total += halves[lane / 4][lane % 4];
    return total / double(std::max<int64_t>(whole, 1));
  };
  const double mean_a = mean(sum_a), mean_b = mean(sum_b);
  const double variances = mean(squares) - mean_a * mean_a - mean_b * mean_b;
  return 6 * (mean(products) - mean_a * mean_b) < -variances;
}

template <class Sample>
void copy_channel(const Sample* samples, int64_t count, int channels, float* out) {
  if (channels == 2) {  // A constant stride vectorises.
    for (int64_t i = 0; i < count; ++i) out[i] = samples[2 * i];
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = samples[channels * i];
  }
}

template <class Sample>
void mix(const Sample* samples, int64_t count, int channels, int rate, float* out) {
  const int64_t size = std::min(block_size(rate), count);
  const std::unique_ptr<float[]> buffers(new float[2 * size]);
  float *total = buffers.get(), *channel = total + size;
  for (int64_t done = 0; done < count;) {
    // A short last block is judged together with the samples before it.
    const int64_t start = std::min(done, count - size);
    copy_channel(samples + start * channels, size, channels, total);
    for (int c = 1; c < channels; ++c) {
      copy_channel(samples + start * channels + c, size, channels, channel);
      const float sign = are_opposed(total, channel, size) ? -1.0f : 1.0f;
      for (int64_t i = 0; i < size; ++i) total[i] += sign * channel[i];
    }
    for (int64_t i = done - start; i < size; ++i) {
      out[start + i] = channels == 2 ? total[i] * 0.5f : total[i] / float(channels);
    }
    done = start + size;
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

bool are_opposed(const float* stereo, int64_t count) {
  std::vector<float> channels(2 * count);
  for (int c = 0; c < 2; ++c) copy_channel(stereo + c, count, 2, channels.data() + c * count);
  return are_opposed(channels.data(), channels.data() + count, count);
}

}  // namespace fastfeat
