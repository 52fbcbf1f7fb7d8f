// The expectation step: shares each frame among the Gaussians of the pdf that it is aligned to.
#pragma once

#include <stdint.h>

namespace fastfeat {

// Gaussian g has the log-likelihood constants[g] + weights[g] . [x, x * x].
struct ScoringTables {
  int pdfs, dim;
  const int64_t* first_gaussians;  // One more than there are pdfs.
  const float *constants, *weights;
};

struct LabelledFrames {
  int64_t count;
  const int32_t* pdfs;  // A frame with a negative one is left out.
  const float* scored;  // These decide the shares,
  const float* summed;  // and these are added up. They may be the same.
};

// Scores each frame that is not left out. Unless it is null, `moments` has a row for each Gaussian:
// a count, `dim` sums and `dim` sums of squares. They grow in an order that only the frames decide.
void accumulate(const ScoringTables&, const LabelledFrames&, double* moments,
                float* log_likelihoods);

}  // namespace fastfeat
