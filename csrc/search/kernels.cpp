#include "search/kernels.h"

#include "search/steps.h"

namespace fastfeat::FASTFEAT_ISA {

const SearchKernels search_kernels_table = {make_offers, take_offers, count_tokens, prune_tokens};

}  // namespace fastfeat::FASTFEAT_ISA
