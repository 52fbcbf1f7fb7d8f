#include "bindings/bindings.h"
#include "dispatch.h"

PYBIND11_MODULE(_core, module) {
  module.doc() = "The compiled core of fastfeat. Not a public interface.";
  module.def("isa", [] { return fastfeat::isa().name; });
  fastfeat::bind_features(module);
  fastfeat::bind_filtering(module);
  fastfeat::bind_matrix(module);
  fastfeat::bind_align(module);
  fastfeat::bind_audio(module);
  fastfeat::bind_packets(module);
  fastfeat::bind_mp3(module);
  fastfeat::bind_corpus(module);
  fastfeat::bind_pitch(module);
  fastfeat::bind_g2p(module);
  fastfeat::bind_training(module);
}
