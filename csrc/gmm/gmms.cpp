#include "gmm/gmms.h"

#include <stdexcept>

namespace fastfeat {

Gmms::Gmms(int dim, std::vector<int> first_gaussians, std::vector<float> constants,
           std::vector<float> weights)
    : dim_(dim),
      first_gaussians_(std::move(first_gaussians)),
      constants_(std::move(constants)),
      weights_(std::move(weights)) {
  bool fits = dim > 0 && pdfs() > 0 && first_gaussians_[0] == 0 &&
              size_t(first_gaussians_.back()) == constants_.size() &&
              weights_.size() == constants_.size() * 2 * dim;
  for (int pdf = 0; fits && pdf < pdfs(); ++pdf) {
    fits = first_gaussians_[pdf] < first_gaussians_[pdf + 1];
    if (fits) largest_mixture_ = std::max(largest_mixture_, mixture(pdf).gaussians);
  }
  if (!fits) throw std::invalid_argument("the Gaussians' tables do not fit together");
  weights_.resize(weights_.size() + kWidestVector);  // Kernels read whole vectors.
}

}  // namespace fastfeat
