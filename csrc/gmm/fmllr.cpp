#include "gmm/fmllr.h"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "gmm/kernels.h"

namespace fastfeat {
namespace {

// Sums over this many frames are exact enough in floats, and their terms stay in the cache.
constexpr int kFramesAtOnce = 128;

// A row for each frame, with room for kernels that overshoot its end.
class Rows {
 public:
  explicit Rows(int columns)
      : stride_((columns / kWidestVector + 3) * kWidestVector), values_(kFramesAtOnce * stride_) {}

  float* operator[](int frame) { return values_.data() + frame * stride_; }
  Strided columns(int first, int count) const { return {values_.data() + first, count, stride_}; }

 private:
  int64_t stride_;
  std::vector<float> values_;
};

// sum += factor * values
void add_multiple(double factor, const double* values, int size, double* sum) {
  for (int i = 0; i < size; ++i) sum[i] += factor * values[i];
}

double dot(const double* a, const double* b, int size) {
  return std::inner_product(a, a + size, b, 0.0);
}

}  // namespace

FmllrSums sum_for_fmllr(const Gmms& first, const Gmms& model, const float* features,
                        const int32_t* pdfs, int64_t frames) {
  if (!first.has_the_shape_of(model)) throw std::invalid_argument("the models' Gaussians differ");
  const GmmKernels& kernels = gmm_kernels();
  const int dim = model.dim(), pairs = (dim + 1) * (dim + 2) / 2;
  FmllrSums sums{0, std::vector<double>(dim * (dim + 1)), std::vector<double>(size_t(dim) * pairs)};
  std::vector<float> terms(2 * dim + kWidestVector),
      shares(model.largest_mixture() + kWidestVector);
  Rows blends(2 * dim), extended(dim + 1), products(pairs);
  for (int64_t t = 0; t < frames;) {
    int count = 0;
    for (; t < frames && count < kFramesAtOnce; ++t) {
      if (pdfs[t] < 0) continue;
      if (pdfs[t] >= model.pdfs()) throw std::invalid_argument("a frame has no such pdf");
      const float* frame = features + t * dim;
      std::copy_n(frame, dim, terms.data());
      for (int d = 0; d < dim; ++d) terms[dim + d] = frame[d] * frame[d];
      kernels.share_frame(first.mixture(pdfs[t]), terms.data(), shares.data());
      kernels.blend_weights(model.mixture(pdfs[t]), shares.data(), blends[count]);
      *std::copy_n(frame, dim, extended[count]) = 1;
      kernels.multiply_pairs(extended[count], dim + 1, products[count]);
      ++count;
    }
    kernels.add_products(blends.columns(0, dim), extended.columns(0, dim + 1), count,
                         sums.linear.data());
    kernels.add_products(blends.columns(dim, dim), products.columns(0, pairs), count,
                         sums.quadratic.data());
    sums.frames += count;
  }
  for (double& sum : sums.quadratic) sum *= -2;  // The weight of a square is -1 / 2v.
  return sums;
}

std::vector<double> optimise_fmllr(const FmllrProblem& problem, int sweeps) {
  const int dim = problem.dim, n = dim + 1;
  // Row r of `cofactors` is column r of the inverse of the transform's square part.
  std::vector<double> transform(dim * n), cofactors(dim * dim), direction(n), own(dim);
  for (int r = 0; r < dim; ++r) transform[r * n + r] = cofactors[r * dim + r] = 1;
  for (int turn = 0; turn < sweeps * dim; ++turn) {
    const int r = turn % dim;
    const double* centre = problem.centres + r * n;
    std::copy_n(&cofactors[r * dim], dim, own.data());
    std::fill(direction.begin(), direction.end(), 0);
    for (int i = 0; i < dim; ++i) {
      add_multiple(own[i], problem.inverses + (int64_t(r) * n + i) * n, n, direction.data());
    }
    // Of the two roots of a x^2 + b x = frames, the smaller has the higher likelihood.
    const double a = dot(own.data(), direction.data(), dim), b = dot(own.data(), centre, dim);
    const double root = std::copysign(std::sqrt(b * b + 4 * a * problem.frames), b);
    double* row = &transform[r * n];
    std::copy_n(centre, n, row);
    add_multiple(2 * problem.frames / (b + root), direction.data(), n, row);

    // One changed row changes the inverse by a matrix of rank one (Sherman and Morrison).
    const double growth = dot(row, own.data(), dim);
    for (int other = 0; other < dim; ++other) {
      double* column = &cofactors[other * dim];
      add_multiple(((other == r) - dot(row, column, dim)) / growth, own.data(), dim, column);
    }
  }
  return transform;
}

}  // namespace fastfeat
