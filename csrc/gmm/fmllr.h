// Feature-space maximum likelihood linear regression (Gales, 1998).
#pragma once

#include "gmm/gmms.h"

namespace fastfeat {

// With x a frame and a 1 appended, and the model's means m and variances v of dimension i:
struct FmllrSums {
  int64_t frames = 0;
  std::vector<double> linear;     // Row i sums m / v * x.
  std::vector<double> quadratic;  // Row i sums the lower triangle of x x' / v.
};

// The Gaussians' shares of each frame come from `first`; the means and variances from `model`.
// A frame whose pdf is negative does not count.
FmllrSums sum_for_fmllr(const Gmms& first, const Gmms& model, const float* features,
                        const int32_t* pdfs, int64_t frames);

// What the likelihood of a transform depends on, with n = dim + 1.
struct FmllrProblem {
  int dim;
  double frames;
  const double* inverses;  // For each row, the inverse of its n by n quadratic statistics.
  const double* centres;   // For each row, that inverse times its linear statistics.
};

// From the identity, gives each row in turn its best value, `sweeps` times. Returns dim by n
// values.
std::vector<double> optimise_fmllr(const FmllrProblem& problem, int sweeps);

}  // namespace fastfeat
