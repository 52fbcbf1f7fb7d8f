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
  // Each of `given` has a log-likelihood for each frame, and counts as a further pdf.
  Scorer(const Gmms& gmms, FeatureRows features, std::vector<const float*> given = {})
      : gmms_(gmms),
        features_(features.values),
        given_(std::move(given)),
        frames_(features.frames),
        width_(kVectorsPerBlock * isa().lanes),
        block_(sizeof(float) * width_ * 2 * gmms.dim()),
        scratch_(sizeof(float) * width_ * gmms.largest_mixture()),
        slots_(gmms.pdfs() + given_.size(), -1) {}

  int64_t frames() const { return frames_; }

  // Frames must be visited in order, from 0.
  void move_to(int64_t frame) {
    lane_ = int(frame & (width_ - 1));
    if (lane_ > 0) return;
    first_frame_ = frame;
    const int count = int(std::min<int64_t>(width_, frames_ - frame));
    kernels_.load_feature_block(features_ + frame * gmms_.dim(), count, gmms_.dim(),
                                floats(block_));
    for (int pdf : scored_) slots_[pdf] = -1;
    scored_.clear();
  }

  // The frames in a block, and which of them is the present one.
  int width() const { return width_; }
  int lane() const { return lane_; }

  float log_likelihood(int pdf) {
    if (slots_[pdf] < 0) score(pdf);
    return scores_[slots_[pdf] + lane_];
  }

  // The log-likelihoods of the present block, of which those before the present frame may be
  // missing. They stay in place until another pdf is asked for.
  const float* rest_of_block(int pdf) {
    if (slots_[pdf] < 0) score_rest(pdf);
    return &scores_[slots_[pdf]];
  }

 private:
  static float* floats(const AlignedBytes& bytes) { return static_cast<float*>(bytes.get()); }

  size_t take_slot(int pdf) {
    const size_t slot = scored_.size() * width_;
    slots_[pdf] = int(slot);
    scored_.push_back(pdf);
    if (scores_.size() < slot + width_) scores_.resize(slot + width_);
    return slot;
  }

  void score_rest(int pdf) {
    const int last_vector = int(std::min<int64_t>(width_, frames_ - first_frame_) - 1) & -lanes_;
    if (lane_ < last_vector || pdf >= gmms_.pdfs()) return score(pdf);
    const size_t slot = take_slot(pdf) + last_vector;
    kernels_.score_vector(gmms_.mixture(pdf), floats(block_) + last_vector, &scores_[slot],
                          floats(scratch_));
  }

  [[gnu::noinline]] void score(int pdf) {
    const size_t slot = take_slot(pdf);
    if (pdf >= gmms_.pdfs()) {
      std::copy_n(given_[pdf - gmms_.pdfs()] + first_frame_,
                  std::min<int64_t>(width_, frames_ - first_frame_), &scores_[slot]);
      return;
    }
    kernels_.score_mixture(gmms_.mixture(pdf), floats(block_), &scores_[slot], floats(scratch_));
  }

  const GmmKernels& kernels_ = gmm_kernels();
  const Gmms& gmms_;
  const float* features_;
  std::vector<const float*> given_;
  int64_t frames_, first_frame_ = 0;
  const int lanes_ = isa().lanes;
  int width_, lane_ = 0;
  AlignedBytes block_, scratch_;
  std::vector<int> slots_, scored_;
  std::vector<float> scores_;
};

}  // namespace fastfeat
