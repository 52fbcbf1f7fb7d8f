#include <cstring>
#include <memory>

#include "bindings/bindings.h"
#include "graph/lexicon.h"
#include "search/viterbi.h"

namespace fastfeat {
namespace {

using Ints = std::vector<int>;

// `arcs` has rows of (phone, word, the bits of the cost, next state).
Lexicon make_lexicon(int start, const py::array& finals, const py::array& first_arcs,
                     const Array<int32_t>& arcs) {
  Lexicon lexicon{start, to_vector<float>(finals), to_vector<int64_t>(first_arcs), {}};
  lexicon.arcs.resize(arcs.size() / 4);
  if (arcs.size()) std::memcpy(lexicon.arcs.data(), arcs.data(), lexicon.arcs.size() * 16);
  const size_t states = lexicon.final_costs.size();
  const auto& firsts = lexicon.first_arcs;
  require(size_t(start) < states && firsts.size() == states + 1 && firsts[0] == 0 &&
              std::is_sorted(firsts.begin(), firsts.end()) &&
              size_t(firsts.back()) == lexicon.arcs.size(),
          "the lexicon's tables do not fit together");
  for (const auto& arc : lexicon.arcs) require(size_t(arc.next) < states, "an arc leads nowhere");
  return lexicon;
}

// Reads a fastfeat.align.tree.Tree.
Tree make_tree(const py::handle& source) {
  Tree tree{field<int>(source, "width"), field<int>(source, "centre"), {}};
  require(tree.centre >= 0 && tree.centre < tree.width && size_t(tree.width) <= Window().size(),
          "the tree's context is not usable");
  for (const py::handle node : source.attr("nodes")) {
    auto [kind, key, values, children] = node.cast<std::tuple<int, int, Ints, Ints>>();
    tree.nodes.push_back({Tree::Kind(kind), key, std::move(values), std::move(children)});
  }
  return tree;
}

// Reads a fastfeat.align.topology.Topology.
Topology make_topology(const py::handle& source) {
  Topology topology{field<Ints>(source, "entries"), {}};
  const int size = int(py::len(source.attr("states")));
  for (int entry : topology.entries) require(entry >= 0 && entry < size, "a bad entry state");
  for (const py::handle state : source.attr("states")) {
    topology.states.push_back({field<int>(state, "number"),
                               field<int>(state, "entry_class"),
                               field<int>(state, "loop_class"),
                               field<int>(state, "loop"),
                               {}});
    for (auto [transition, target] : field<std::vector<std::pair<int, int>>>(state, "moves")) {
      require(target >= Topology::kExit && target < size, "a transition leads nowhere");
      topology.states.back().moves.push_back({transition, target});
    }
  }
  return topology;
}

// One model, ready to align transcripts. Immutable, so threads can share it.
class Decoder {
 public:
  Decoder(const py::object& tree, const py::object& transitions, const py::array& costs,
          const py::array& first_gaussians, const py::array& constants, const Array<float>& weights)
      : costs_(to_vector<float>(costs)) {
    require(weights.ndim() == 2, "expected a matrix of weights");
    gmms_ = {int(weights.shape(1) / 2), to_vector<int>(first_gaussians),
             to_vector<float>(constants), to_vector<float>(weights)};
    const Ints& firsts = gmms_.first_gaussians;
    require(firsts.size() > 1 && firsts[0] == 0 && firsts.back() == weights.shape(0) &&
                constants.size() == weights.shape(0) &&
                std::adjacent_find(firsts.begin(), firsts.end(), std::greater_equal<>()) ==
                    firsts.end(),
            "the Gaussians' tables do not fit together");
    hmms_.tree = make_tree(tree);
    for (const py::handle each : transitions.attr("topologies")) {
      hmms_.topologies.push_back(make_topology(each));
    }
    hmms_.topology_of_phone = field<std::map<int, int>>(transitions, "topology_of_phone");
    hmms_.first_ids = field<decltype(hmms_.first_ids)>(transitions, "first_ids");
    for (const auto& [state, id] : hmms_.first_ids) {
      const auto is_pdf = [&](int pdf) { return pdf >= 0 && pdf < gmms_.pdfs(); };
      require(is_pdf(state[2]) && is_pdf(state[3]) && id > 0, "a state has no such pdf");
    }
  }

  // Returns (ids, cost, whether it took the second beam), or None if no path reached the end.
  py::object align(const Lexicon& lexicon, const std::vector<int32_t>& words,
                   const Array<float>& features, float acoustic_scale, float beam, float retry_beam,
                   bool careful) const {
    require(features.ndim() == 2 && features.shape(1) == gmms_.dim && features.shape(0) < INT32_MAX,
            "the features do not fit the model");
    std::optional<Path> path;
    bool retried = false;
    {
      const py::gil_scoped_release unlocked;
      const Graph graph = compile(lexicon, words, careful);
      Scorer scorer(gmms_, features.data(), features.shape(0));
      path = best_path(graph, scorer, acoustic_scale, beam);
      retried = !path && retry_beam > beam;
      if (retried) path = best_path(graph, scorer, acoustic_scale, retry_beam);
    }
    if (!path) return py::none();
    return py::make_tuple(Array<int32_t>(path->ids.size(), path->ids.data()), path->cost, retried);
  }

 private:
  Graph compile(const Lexicon& lexicon, const std::vector<int32_t>& words, bool careful) const {
    const Acceptor phones = lexicon.pronounce(words);
    require(!phones.states.empty(), "L.fst has no pronunciation for these words.");
    std::vector<Hmm> hmms;
    const Acceptor labelled = hmms_.add_context(phones, hmms);
    Graph graph = expand_hmms(labelled, hmms, costs_);
    if (careful) append_trap(graph);
    return graph;
  }

  HmmSet hmms_;
  std::vector<float> costs_;
  Gmms gmms_;
};

}  // namespace

void bind_align(py::module_& module) {
  py::class_<Lexicon>(module, "Lexicon").def(py::init(&make_lexicon));
  py::class_<Decoder>(module, "Decoder")
      .def(py::init<const py::object&, const py::object&, const py::array&, const py::array&,
                    const py::array&, const Array<float>&>())
      .def("align", &Decoder::align);
}

}  // namespace fastfeat
