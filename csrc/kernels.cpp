// Compiled once for each instruction set, with FASTFEAT_ISA and FASTFEAT_LANES set by CMake.
#include "kernels.h"

#include "align/score.h"
#include "features/block.h"
#include "matrix/compress.h"
#include "matrix/decompress.h"
#include "matrix/deltas.h"
#include "matrix/resample.h"

#define FASTFEAT_QUOTE(name) #name
#define FASTFEAT_NAME(isa) FASTFEAT_QUOTE(isa)

namespace fastfeat::FASTFEAT_ISA {

extern const Kernels kKernels = {
    FASTFEAT_NAME(FASTFEAT_ISA),
    kLanes,
    Scratch::bytes,
    compute_features,
    resample,
    deltas,
    find_extremes,
    compress,
    decompress,
    load_feature_block,
    score_mixture,
};

}  // namespace fastfeat::FASTFEAT_ISA
