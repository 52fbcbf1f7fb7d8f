#include "mp3/kernels.h"

#include "mp3/hybrid.h"
#include "mp3/polyphase.h"
#include "mp3/spectra.h"

namespace fastfeat::FASTFEAT_ISA {
namespace {

void synthesise(const mp3::Tables& tables, mp3::Batch& batch, void* scratch) {
  Vec* subbands = static_cast<Vec*>(scratch);
  layer3::hybrid_filter(tables, batch, subbands);
  layer3::polyphase_filter(tables, subbands, batch);
}

}  // namespace

const mp3::Kernels mp3_kernels_table = {layer3::unpack_frame, synthesise};

}  // namespace fastfeat::FASTFEAT_ISA
