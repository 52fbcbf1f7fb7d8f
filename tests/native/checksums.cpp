// Prints a checksum of each kernel's output. It needs no Python, so it runs under an emulator;
// every CPU, compiler and lane count must print the same lines.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "checksum.h"
#include "features/engine.h"
#include "gmm/kernels.h"
#include "matrix/kernels.h"

namespace fastfeat {

bool check_mp3();
bool check_pitch_plp_and_vad();

namespace {

std::mt19937 bits;  // Its sequence is standard; those of the distributions are not.

template <class T>
std::vector<T> random_values(size_t count, int low, int high, float unit = 1) {
  std::vector<T> values(count);
  for (T& value : values) value = T((low + int(bits() % (high - low + 1))) * unit);
  return values;
}

std::vector<Root> roots_of_unity(int size) {
  const auto rounded = [](double x) { return float(std::round(x * 1e14) / 1e14); };
  std::vector<Root> roots;
  for (int k = 0; k < size; ++k) {
    const double angle = -2 * std::acos(-1.0) * k / size;
    roots.push_back({rounded(std::cos(angle)), rounded(std::sin(angle))});
  }
  return roots;
}

// Each bit of `choices` switches one stage.
bool check_features(int size, int length, unsigned choices) {
  const auto on = [&](int bit) { return bool(choices >> bit & 1); };
  const int bins = size / 2 + 1, bands = 23, frames = 37;
  Plan plan{};
  plan.framing = {0, length * 2 / 5, Edges(choices % 3), on(0) && on(1) ? 0.9f : 0.0f};
  plan.dither = {nullptr, 6.4e-3f, 5.8e-9f};
  plan.conditioning = {on(2), on(3) ? 0.97f : 0.0f, nullptr};
  plan.fft.spectrum = on(4) ? Spectrum::kPower : Spectrum::kMagnitude;
  plan.log = {true, 0, 1e-7f, 1e-7f, on(5) ? 1.0f : 0.43f, 0};
  plan.energy = {EnergySource(choices / 3 % 3), 1e-7f, 0};
  auto filters = random_values<float>(bands * bins, -3000, 1000, 1e-3f);
  for (float& weight : filters) weight = std::max(weight, 0.0f);
  const auto dct = random_values<float>(13 * bands, -1000, 1000, 1e-3f);
  std::vector<uint32_t> salts(on(6) ? length : 0);
  for (uint32_t& salt : salts) salt = uint32_t(bits());
  const Engine engine(plan, {random_values<float>(length, 0, 1000, 1e-3f),
                             salts,
                             roots_of_unity(size),
                             {filters.data(), bands, bins},
                             {dct.data(), on(7) ? 13 : 0, bands}});

  const int64_t count = frames * plan.framing.shift + length / 2;
  const auto shorts = random_values<int16_t>(count, -32768, 32767);
  const auto floats = random_values<float>(count, -30000, 30000, 0.37f);
  std::vector<float> out(frames * engine.dim());
  Job job{floats.data(), on(8), count, on(9) ? 1.0f : 0.3f, -3, 5, frames, choices,
          out.data(),    1,     1};
  if (job.is_int16) job.samples = shorts.data();
  (on(10) ? job.frame_stride : job.column_stride) = on(10) ? engine.dim() : frames;
  const bool finite = engine.run({job}, 1);
  print("features", size, out.data(), out.size());
  return finite;
}

bool check_compression(int rows, int columns) {
  const auto matrix = random_values<float>(rows * columns, -9000, 20000, 1.3e-3f);
  float low, high;
  const bool finite = matrix_kernels().find_extremes(matrix.data(), matrix.size(), &low, &high);
  for (const Packing packing : {Packing::kColumnBytes, Packing::kWords, Packing::kBytes}) {
    const CompressedLayout layout{packing, low, high - low, rows, columns};
    std::vector<uint8_t> packed(compressed_bytes(layout));
    std::vector<float> expanded(matrix.size());
    matrix_kernels().compress(layout, matrix.data(), packed.data(),
                              AlignedBytes(compress_scratch_bytes(layout)).get());
    matrix_kernels().decompress(layout, packed.data(), expanded.data(),
                                AlignedBytes(kDecompressScratchBytes).get());
    print("compress", rows, packed.data(), packed.size());
    print("decompress", rows, expanded.data(), expanded.size());
  }
  return finite;
}

void check_filters() {
  const int frames = 50, dim = 13, orders = 3, taps = 9, slack = 16;
  const auto input = random_values<float>((frames + taps) * dim + slack, -9999, 9999, 0.7f);
  const auto weights = random_values<float>(3 * 24, -999, 999, 1e-3f);
  std::vector<float> out(frames * orders * dim + slack);
  matrix_kernels().deltas(input.data(), frames, dim, weights.data(), orders, taps, out.data());
  print("deltas", 0, out.data(), out.size() - slack);
  const int32_t firsts[] = {-12, -11, -10};
  const Filter filter{3, 2, 24, firsts, weights.data()};
  const AlignedBytes scratch(matrix_kernels().resample_scratch_bytes(filter));
  matrix_kernels().resample(
      filter, {input.data(), false, 0, int64_t(input.size()), out.data(), 0, 1200}, scratch.get());
  print("resample", 0, out.data(), 1200);
}

// Rows whose zeros start at these taps have unrolled code.
void check_unrolled_filters() {
  const auto input = random_values<float>(9000, -9999, 9999, 0.7f);
  const int32_t first = -18;
  std::vector<float> out(input.size() / 3);
  for (const int taps : {19, 25, 34, 37}) {
    auto weights = random_values<float>(taps, 1, 999, 1e-3f);
    weights.resize(40);
    const Filter filter{1, 3, 40, &first, weights.data()};
    const AlignedBytes scratch(matrix_kernels().resample_scratch_bytes(filter));
    matrix_kernels().resample(
        filter, {input.data(), false, 0, int64_t(input.size()), out.data(), 0, int64_t(out.size())},
        scratch.get());
    print("resample", taps, out.data(), out.size());
  }
}

void check_cmvn() {
  const int64_t frames = 203, dim = 13;
  const auto input = random_values<float>(frames * dim, -9999, 9999, 0.7f);
  std::vector<double> stats(2 * (dim + 1)), scratch(2 * dim);
  matrix_kernels().add_cmvn_stats({input.data(), frames, dim}, nullptr, stats.data());
  print("cmvn_stats", 0, stats.data(), stats.size());
  std::vector<float> out(frames * dim);
  matrix_kernels().normalise_sliding({input.data(), frames, dim}, {30, 10, true, true}, out.data(),
                                     scratch.data());
  print("sliding_cmvn", 0, out.data(), out.size());
}

// GMM scores may use fused multiply-adds, so they are compared with doubles instead.
bool check_scores(int gaussians) {
  const int dim = 7, frames = kVectorsPerBlock * isa().lanes;
  const auto features = random_values<float>(64 * dim, -300, 300, 1e-2f);
  const auto weights = random_values<float>(gaussians * 2 * dim, -100, 100, 1e-2f);
  const auto constants = random_values<float>(gaussians, -100, 0, 0.1f);
  const AlignedBytes block(sizeof(float) * frames * 2 * dim), room(4 * frames * gaussians);
  std::vector<float> scores(frames);
  gmm_kernels().load_feature_block(features.data(), frames, dim, static_cast<float*>(block.get()));
  gmm_kernels().score_mixture({gaussians, dim, constants.data(), weights.data()},
                              static_cast<float*>(block.get()), scores.data(),
                              static_cast<float*>(room.get()));
  for (int t = 0; t < frames; ++t) {
    double likelihood = 0;
    for (int g = 0; g < gaussians; ++g) {
      double sum = constants[g];
      for (int d = 0; d < dim; ++d) {
        const double x = features[t * dim + d];
        sum += x * (weights[2 * g * dim + d] + x * weights[(2 * g + 1) * dim + d]);
      }
      likelihood += std::exp(sum);
    }
    if (!(std::abs(std::log(likelihood) - scores[t]) < 1e-4)) return false;
  }
  return true;
}

}  // namespace
}  // namespace fastfeat

int main() {
  using namespace fastfeat;
  std::fprintf(stderr, "%s, %d lanes\n", isa().name, isa().lanes);
  bool good = true;
  for (const int size : {14, 64, 256, 400, 480, 512, 551, 2048}) {
    for (int round = 0; round < 12; ++round) {
      good &= check_features(size, size - round % 4 * size / 5, unsigned(bits()));
    }
  }
  for (const int rows : {3, 9, 64, 301}) good &= check_compression(rows, rows % 2 ? 13 : 80);
  check_filters();
  check_unrolled_filters();
  check_cmvn();
  good &= check_mp3();
  good &= check_pitch_plp_and_vad();
  for (int gaussians = 1; gaussians < 14; ++gaussians) good &= check_scores(gaussians);
  return !good;
}
