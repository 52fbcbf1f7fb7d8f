#include "audio/kernels.h"

#include "audio/flac_restore.h"
#include "audio/flac_subframes.h"

namespace fastfeat::FASTFEAT_ISA {

const AudioKernels audio_kernels_table = {parse_frame, restore_subframes, undo_stereo,
                                          write_samples<int16_t>, write_samples<float>};

}  // namespace fastfeat::FASTFEAT_ISA
