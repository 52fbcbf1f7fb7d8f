#include <cstring>
#include <memory>
#include <string>
#include <variant>

#include "bindings/bindings.h"
#include "gmm/fmllr.h"
#include "graph/compiler.h"
#include "search/boundaries.h"
#include "search/gaps.h"
#include "search/phone_loop.h"
#include "search/probe.h"
#include "search/spelling.h"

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

// Each interval is a tuple of a label, a start, an end, and perhaps a confidence or None.
py::bytes ctm_lines(std::string_view prefix, const py::iterable& intervals, int decimals) {
  std::string text;
  for (const py::handle each : intervals) {
    require(PyTuple_Check(each.ptr()) && PyTuple_GET_SIZE(each.ptr()) >= 3, "not an interval");
    // Borrowed references, since pybind11's accessors would take most of the time.
    const auto field = [&](int at) { return py::handle(PyTuple_GET_ITEM(each.ptr(), at)); };
    py::object stray;  // Holds the label if it has bytes that are not UTF-8.
    Py_ssize_t size = 0;
    const char* label = PyUnicode_AsUTF8AndSize(field(0).ptr(), &size);
    if (!label) {
      PyErr_Clear();
      stray = field(0).attr("encode")("utf-8", "surrogateescape");
      label = PyBytes_AsString(stray.ptr());
      size = PyBytes_Size(stray.ptr());
    }
    CtmEntry entry{{label, size_t(size)}, field(1).cast<double>(), field(2).cast<double>(), {}};
    if (PyTuple_GET_SIZE(each.ptr()) > 3 && !field(3).is_none()) {
      entry.confidence = field(3).cast<double>();
    }
    append_ctm_line(prefix, entry, decimals, text);
  }
  return py::bytes(text);
}

// Reads a fastfeat.gmm.tree.Tree.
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

// Reads a fastfeat.gmm.topology.HmmShape.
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

// Reads a tree and a fastfeat.gmm.transitions.Transitions.
std::unique_ptr<GraphCompiler> make_compiler(const py::object& tree,
                                             const py::object& transitions) {
  HmmSet set;
  set.tree = make_tree(tree);
  for (const py::handle each : transitions.attr("hmm_shapes")) {
    set.topologies.push_back(make_topology(each));
  }
  set.topology_of_phone = field<std::map<int, int>>(transitions.attr("topology"), "hmm_of_phone");
  const auto states = field<std::vector<std::array<int, 4>>>(transitions, "states");
  const Ints first_ids = to_vector<int>(transitions.attr("first_ids"));
  for (size_t i = 0; i < states.size(); ++i) set.first_ids[states[i]] = first_ids.at(i);
  return std::make_unique<GraphCompiler>(std::move(set));
}

Gmms make_gmms(const py::array& first_gaussians, const py::array& constants,
               const Array<float>& weights) {
  require(weights.ndim() == 2, "expected a matrix of weights");
  return {int(weights.shape(1) / 2), to_vector<int>(first_gaussians), to_vector<float>(constants),
          to_vector<float>(weights)};
}

// Reads a fastfeat.gmm.transitions.IdTable.
Decoder make_decoder(const Gmms& gmms, const py::object& by_id, const py::array& costs,
                     const py::array& stay_odds, float acoustic_scale) {
  IdTables ids{to_vector<float>(costs),
               to_vector<float>(stay_odds),
               to_vector<int>(by_id.attr("phone")),
               to_vector<int>(by_id.attr("pdf")),
               to_vector<uint8_t>(by_id.attr("is_loop")),
               to_vector<uint8_t>(by_id.attr("ends_phone"))};
  for (int pdf : ids.pdfs) require(pdf >= 0 && pdf < gmms.pdfs(), "a state has no such pdf");
  return {gmms, std::move(ids), acoustic_scale};
}

FeatureRows rows_of(const Array<float>& features, const Gmms& gmms) {
  require(features.ndim() == 2 && features.shape(1) == gmms.dim() && features.shape(0) < INT32_MAX,
          "the features do not fit the model");
  return {features.data(), int(features.shape(0))};
}

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(values.size(), values.data());
}

// Runs `work` without the interpreter's lock, but takes that now and then to call `check`, and so
// to let Ctrl-C through.
template <class Work>
auto unlocked(const py::function& check, Work work) {
  Poll poll([&] {
    const py::gil_scoped_acquire locked;
    check();
  });
  const py::gil_scoped_release released;
  return work(poll);
}

// For each index, what `work` returns, or the message with which it refuses.
template <class Work>
auto for_each_unlocked(size_t count, const py::function& check, Work work) {
  return unlocked(check, [&](Poll& poll) {
    std::vector<std::variant<std::string, decltype(work(0, poll))>> results;
    for (size_t i = 0; i < count; ++i) {
      poll();
      try {
        results.emplace_back(work(i, poll));
      } catch (const std::invalid_argument& refusal) {
        results.emplace_back(refusal.what());
      }
    }
    return results;
  });
}

auto compile_graphs(GraphCompiler& compiler, const Lexicon& lexicon,
                    const std::vector<Ints>& transcripts, bool careful, const py::function& check) {
  return for_each_unlocked(transcripts.size(), check, [&](size_t i, Poll&) {
    return compiler.compile(lexicon, transcripts[i], careful);
  });
}

auto align_all(const Decoder& decoder, const std::vector<const Graph*>& graphs,
               const std::vector<Array<float>>& features, const std::vector<float>& beams,
               const py::function& check) {
  require(graphs.size() == features.size() && !std::count(graphs.begin(), graphs.end(), nullptr),
          "expected a graph for each matrix");
  std::vector<FeatureRows> rows;
  for (const auto& matrix : features) rows.push_back(rows_of(matrix, decoder.gmms));
  return for_each_unlocked(rows.size(), check, [&](size_t i, Poll& poll) {
    return decoder.align(*graphs[i], rows[i], beams, poll);
  });
}

// Reads a fastfeat.align.engine.search.GapCosts.
auto gaps_of(const Decoder& decoder, const Graph& graph, const Array<float>& features,
             const Array<float>& filler, const Ints& pauses, const Ints& noises,
             const std::vector<std::pair<int, int>>& optional, const py::object& costs,
             const py::function& check) {
  const FeatureRows rows = rows_of(features, decoder.gmms);
  require(filler.ndim() == 2 && filler.shape(0) == 3 && filler.shape(1) == rows.frames,
          "expected three scores for each frame");
  const FillerScores scores{filler.data(0), filler.data(1), filler.data(2)};
  const GapSettings settings{pauses,
                             noises,
                             optional,
                             field<float>(costs, "untyped"),
                             field<float>(costs, "unsaid"),
                             field<float>(costs, "word"),
                             field<std::vector<float>>(costs, "places"),
                             field<float>(costs, "beam")};
  return for_each_unlocked(1, check, [&](size_t, Poll& poll) {
    std::vector<std::array<int, 4>> found;
    for (const Gap& gap : find_gaps(decoder, graph, rows, scores, settings, poll)) {
      found.push_back({gap.first_frame, gap.end_frame, gap.first_word, gap.end_word});
    }
    return found;
  })[0];
}

auto probe_of(const Decoder& decoder, const Graph& graph, const Array<float>& features,
              const Ints& pauses, int expected_word, const py::function& check) {
  const FeatureRows rows = rows_of(features, decoder.gmms);
  return for_each_unlocked(1, check, [&](size_t, Poll& poll) {
    return probe(decoder, graph, rows, pauses, expected_word, poll);
  })[0];
}

py::tuple boundaries_of(const Decoder& decoder, const Array<int32_t>& ids,
                        const Array<float>& features, const Array<float>& onset_odds,
                        float acoustic_scale, int reach, const py::function& check) {
  const FeatureRows rows = rows_of(features, decoder.gmms);
  require(rows.frames > 0 && ids.size() == rows.frames && onset_odds.size() == rows.frames &&
              reach >= 0,
          "expected an id and odds for each frame");
  const PhoneBoundaries found = unlocked(check, [&](Poll& poll) {
    return place_boundaries(decoder, ids.data(), rows, onset_odds.data(), {acoustic_scale, reach},
                            poll);
  });
  return py::make_tuple(to_array(found.medians), to_array(found.deviations),
                        to_array(found.log_likelihoods));
}

Array<float> phone_loop_of(const Gmms& gmms, const Array<float>& features, const Ints& first_pdfs,
                           float phone_cost, const py::function& check) {
  const FeatureRows rows = rows_of(features, gmms);
  for (int pdf : first_pdfs) require(pdf >= 0 && pdf <= gmms.pdfs(), "a phone has no such pdf");
  return to_array(unlocked(check, [&](Poll& poll) {
    return phone_loop_scores(gmms, rows, first_pdfs, phone_cost, poll);
  }));
}

FmllrSums fmllr_sums(const Gmms& first, const Gmms& model, const Array<float>& features,
                     const Array<int32_t>& pdfs) {
  const FeatureRows rows = rows_of(features, model);
  require(pdfs.size() == rows.frames, "expected a pdf for each frame");
  const py::gil_scoped_release unlocked;
  return sum_for_fmllr(first, model, rows.values, pdfs.data(), rows.frames);
}

Array<double> fmllr_transform(const Array<double>& inverses, const Array<double>& centres,
                              double frames, int sweeps) {
  require(centres.ndim() == 2 && centres.shape(1) == centres.shape(0) + 1 &&
              inverses.size() == centres.size() * centres.shape(1),
          "the statistics do not fit together");
  std::vector<double> found;
  {
    const FmllrProblem problem{int(centres.shape(0)), frames, inverses.data(), centres.data()};
    const py::gil_scoped_release unlocked;
    found = optimise_fmllr(problem, sweeps);
  }
  return to_array(found);
}

}  // namespace

void bind_align(py::module_& module) {
  py::class_<Lexicon>(module, "Transducer").def(py::init(&make_lexicon));
  py::class_<Graph>(module, "Graph");
  py::class_<GraphCompiler>(module, "HmmSet")
      .def(py::init(&make_compiler))
      .def("compile", &compile_graphs);
  py::class_<Gmms>(module, "Gmms").def(py::init(&make_gmms)).def("phone_loop", &phone_loop_of);
  py::class_<FrameAlignment>(module, "FrameAlignment")
      .def_property_readonly("ids", [](const FrameAlignment& self) { return to_array(self.ids); })
      .def_readonly("phones", &FrameAlignment::phones)
      .def_readonly("bounds", &FrameAlignment::bounds)
      .def_readonly("cost", &FrameAlignment::cost)
      .def_readonly("log_likelihood", &FrameAlignment::log_likelihood)
      .def_readonly("retried", &FrameAlignment::retried);
  py::class_<Decoder>(module, "Decoder")
      .def(py::init(&make_decoder))
      .def("align", &align_all)
      .def("place_boundaries", &boundaries_of)
      .def("find_gaps", &gaps_of)
      .def("probe", &probe_of);
  module.def("id_line", [](std::string_view key, const Array<int32_t>& ids) {
    return py::bytes(id_line(key, ids.data(), ids.size()));
  });
  module.def("ctm_lines", &ctm_lines);
  py::class_<Probe>(module, "Probe")
      .def_readonly("first_word", &Probe::first_word)
      .def_readonly("last_word", &Probe::last_word)
      .def_readonly("pause_frames", &Probe::pause_frames)
      .def_readonly("pause_middle", &Probe::pause_middle)
      .def_readonly("words_before_pause", &Probe::words_before_pause);
  py::class_<FmllrSums>(module, "FmllrSums")
      .def_readonly("frames", &FmllrSums::frames)
      .def_property_readonly("linear", [](const FmllrSums& self) { return to_array(self.linear); })
      .def_property_readonly("quadratic",
                             [](const FmllrSums& self) { return to_array(self.quadratic); });
  module.def("fmllr_sums", &fmllr_sums);
  module.def("fmllr_transform", &fmllr_transform);
}

}  // namespace fastfeat
