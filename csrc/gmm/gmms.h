// All the Gaussian mixtures of an acoustic model.
#pragma once

#include <stdint.h>

#include <algorithm>
#include <vector>

#include "gmm/mixture.h"

namespace fastfeat {

class Gmms {
 public:
  // `first_gaussians` has one more than there are pdfs. Throws if the tables do not fit together.
  Gmms(int dim, std::vector<int> first_gaussians, std::vector<float> constants,
       std::vector<float> weights);

  int dim() const { return dim_; }
  int pdfs() const { return int(first_gaussians_.size()) - 1; }
  int largest_mixture() const { return largest_mixture_; }

  bool has_the_shape_of(const Gmms& other) const {
    return dim_ == other.dim_ && first_gaussians_ == other.first_gaussians_;
  }

  Mixture mixture(int pdf) const {
    const int64_t first = first_gaussians_[pdf];
    return {int(first_gaussians_[pdf + 1] - first), dim_, constants_.data() + first,
            weights_.data() + first * 2 * dim_};
  }

 private:
  int dim_, largest_mixture_ = 0;
  std::vector<int> first_gaussians_;
  std::vector<float> constants_, weights_;
};

}  // namespace fastfeat
