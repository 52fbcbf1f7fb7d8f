// A cache of the acoustic model's log-likelihoods for one utterance.
#pragma once

#include <algorithm>
#include <vector>

#include "gmm/gmms.h"
#include "gmm/kernels.h"

namespace fastfeat {

struct FeatureRows {
  const float* values;
  int frames;
};

// A pdf is scored when the search first asks for it, for a whole block of frames at once: a state
// that is within the beam now will most likely be so for the next frames too.
class Scorer {
 public:
  Scorer(const Gmms& gmms, FeatureRows features)
      : gmms_(gmms),
        features_(features.values),
        frames_(features.frames),
        width_(kVectorsPerBlock * isa().lanes),
        block_(sizeof(float) * width_ * 2 * gmms.dim()),
        scratch_(sizeof(float) * width_ * gmms.largest_mixture()),
        slots_(gmms.pdfs(), -1) {}

  int64_t frames() const { return frames_; }

  // Frames must be visited in order, from 0.
  void move_to(int64_t frame) {
    lane_ = int(frame % width_);
    if (lane_ > 0) return;
    const int count = int(std::min<int64_t>(width_, frames_ - frame));
    kernels_.load_feature_block(features_ + frame * gmms_.dim(), count, gmms_.dim(),
                                floats(block_));
    for (int pdf : scored_) slots_[pdf] = -1;
    scored_.clear();
  }

  float log_likelihood(int pdf) {
    if (slots_[pdf] < 0) score(pdf);
    return scores_[slots_[pdf] + lane_];
  }

 private:
  static float* floats(const AlignedBytes& bytes) { return static_cast<float*>(bytes.get()); }

  void score(int pdf) {
    const size_t slot = scored_.size() * width_;
    slots_[pdf] = int(slot);
    scored_.push_back(pdf);
    if (scores_.size() < slot + width_) scores_.resize(slot + width_);
    kernels_.score_mixture(gmms_.mixture(pdf), floats(block_), &scores_[slot], floats(scratch_));
  }

  const GmmKernels& kernels_ = gmm_kernels();
  const Gmms& gmms_;
  const float* features_;
  int64_t frames_;
  int width_, lane_ = 0;
  AlignedBytes block_, scratch_;
  std::vector<int> slots_, scored_;
  std::vector<float> scores_;
};

}  // namespace fastfeat
