#include "training/accumulation.h"

#include <numeric>
#include <vector>

#include "training/tiled_matrix.h"

namespace fastfeat {
namespace {

constexpr float kImpossible = -1e30f;

// The frames of pdf p are frames[firsts[p]] up to frames[firsts[p + 1]], in order.
struct FramesByPdf {
  std::vector<int64_t> firsts, frames;
};

FramesByPdf sort_by_pdf(const LabelledFrames& labelled, int pdfs) {
  std::vector<int64_t> firsts(pdfs + 1);
  for (int64_t t = 0; t < labelled.count; ++t) {
    if (labelled.pdfs[t] >= 0) ++firsts[labelled.pdfs[t] + 1];
  }
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  std::vector<int64_t> next = firsts, frames(firsts.back());
  for (int64_t t = 0; t < labelled.count; ++t) {
    if (labelled.pdfs[t] >= 0) frames[next[labelled.pdfs[t]]++] = t;
  }
  return {std::move(firsts), std::move(frames)};
}

int most_gaussians(const ScoringTables& tables) {
  int64_t most = 0;
  for (int pdf = 0; pdf < tables.pdfs; ++pdf) {
    most = std::max(most, tables.first_gaussians[pdf + 1] - tables.first_gaussians[pdf]);
  }
  return int(most);
}

}  // namespace

// One pdf at a time, so that its weights and its sums stay in the cache.
void accumulate(const ScoringTables& tables, const LabelledFrames& labelled, double* moments,
                float* log_likelihoods) {
  const TrainingKernels& kernels = training_kernels();
  const int dim = tables.dim;
  const FramesByPdf sorted = sort_by_pdf(labelled, tables.pdfs);
  TiledMatrix mixture(most_gaussians(tables), 2 * dim);
  std::vector<float> group(size_t(kGroupFrames) * dim);
  for (int pdf = 0; pdf < tables.pdfs; ++pdf) {
    const int64_t begin = sorted.firsts[pdf], end = sorted.firsts[pdf + 1];
    if (begin == end) continue;
    const int64_t first = tables.first_gaussians[pdf];
    const int gaussians = int(tables.first_gaussians[pdf + 1] - first);
    const Tiles tiles = mixture.load(gaussians, tables.constants + first,
                                     tables.weights + first * 2 * dim, kImpossible);
    for (int64_t at = begin; at < end; at += kGroupFrames) {
      const int64_t* frames = &sorted.frames[at];
      const int count = int(std::min<int64_t>(kGroupFrames, end - at));
      for (int f = 0; f < count; ++f) {
        std::copy_n(labelled.scored + frames[f] * dim, dim, &group[f * dim]);
      }
      float scores[kGroupFrames];
      kernels.share_group(tiles, group.data(), mixture.results(), scores);
      for (int f = 0; f < count; ++f) log_likelihoods[frames[f]] = scores[f];
      if (!moments) continue;
      const MixtureSums own{gaussians, dim, moments + first * (1 + 2 * dim)};
      for (int f = 0; f < count; ++f) {
        kernels.add_frame(own, mixture.results(f), labelled.summed + frames[f] * dim);
      }
    }
  }
}

}  // namespace fastfeat
