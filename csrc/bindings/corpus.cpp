#include <algorithm>
#include <memory>

#include "bindings/bindings.h"
#include "corpus/shard_loop.h"

namespace fastfeat {
namespace {

// Reads a fastfeat.corpus.native_loop.LoopSettings.
std::unique_ptr<ShardLoop> make_loop(const Engine& engine, const py::object& source) {
  const ShardSettings settings{field<int64_t>(source, "offset"),
                               field<int64_t>(source, "slack"),
                               field<int64_t>(source, "shift"),
                               field<int>(source, "threads"),
                               field<int>(source, "preferred_rate"),
                               field<double>(source, "shortest_utterance"),
                               field<double>(source, "shortest_segment"),
                               field<bool>(source, "compress"),
                               field<bool>(source, "stats")};
  require(settings.shift > 0, "the frame shift must be positive");
  return std::make_unique<ShardLoop>(engine, settings);
}

// Reads a fastfeat.features.sinc.SincFilter.
OwnedFilter make_filter(const py::handle& source) {
  OwnedFilter filter{field<int>(source, "step"), 0, to_vector<int32_t>(source.attr("firsts")),
                     to_vector<float>(source.attr("weights"))};
  const auto& firsts = filter.firsts;
  require(!firsts.empty() && filter.step > 0 && std::is_sorted(firsts.begin(), firsts.end()) &&
              int64_t(firsts.back()) - firsts.front() <= filter.step,
          "the filter's phases are out of order");
  filter.taps = int(filter.weights.size() / firsts.size());
  require(filter.taps > 0 && filter.taps % Filter::kTapGroup == 0, "the filter has odd weights");
  return filter;
}

void add_rate(ShardLoop& loop, int rate, const py::list& sources) {
  RateFilters filters;
  for (const py::handle source : sources) {
    filters.push_back(source.is_none() ? std::nullopt : std::optional(make_filter(source)));
  }
  loop.add_rate(rate, std::move(filters));
}

// Reads a fastfeat.corpus.native_loop.LoopItem, by position, which is quicker than by name.
ShardItem make_item(const py::tuple& source) {
  ShardItem item{source[0].cast<int64_t>(),
                 std::string_view(source[1].cast<py::bytes>()),
                 Content(source[2].cast<int>()),
                 source[3].cast<double>(),
                 source[4].cast<double>(),
                 source[5].cast<int>(),
                 {}};
  require(item.recording >= 0 && item.channel >= ShardItem::kMixedDown, "the item is out of range");
  for (const py::handle copy : source[6]) {
    const auto [seed, scale] = copy.cast<std::pair<uint64_t, float>>();
    item.copies.push_back({seed, scale});
  }
  return item;
}

// (frames, seconds, values, (packing, low, range) or None, statistics or None), as views.
py::tuple describe(const FinishedMatrix& matrix, py::ssize_t dim, const py::array& arena) {
  py::object values, packing = py::none(), stats = py::none();
  if (const auto& layout = matrix.layout) {
    values = Array<uint8_t>(compressed_bytes(*layout), static_cast<const uint8_t*>(matrix.values),
                            arena);
    packing = py::make_tuple(int(layout->packing), layout->low, layout->range);
  } else {
    values = Array<float>({py::ssize_t(matrix.frames), dim},
                          static_cast<const float*>(matrix.values), arena);
  }
  if (matrix.stats) stats = Array<double>({py::ssize_t(2), dim + 1}, matrix.stats, arena);
  return py::make_tuple(matrix.frames, matrix.seconds, values, packing, stats);
}

py::tuple run(ShardLoop& loop, const py::list& sources, Array<uint8_t>& arena) {
  std::vector<ShardItem> items;
  for (const py::handle source : sources) items.push_back(make_item(source.cast<py::tuple>()));
  const Arena memory(arena.mutable_data(), arena.size());
  ShardProgress progress;
  {
    const py::gil_scoped_release unlocked;
    progress = loop.run(items, memory);
  }
  py::list finished;
  for (const auto& item : progress.items) {
    py::list copies;
    for (const auto& matrix : item.copies) copies.append(describe(matrix, loop.dim(), arena));
    py::object header = py::none();
    if (const auto& own = item.header)
      header = py::make_tuple(own->rate, own->channels, own->length);
    finished.append(py::make_tuple(copies, header));
  }
  return py::make_tuple(finished, progress.new_rate);
}

}  // namespace

void bind_corpus(py::module_& module) {
  py::class_<ShardLoop>(module, "ShardLoop")
      .def(py::init(&make_loop), py::keep_alive<1, 2>())
      .def("add_rate", &add_rate)
      .def("run", &run);
  module.def("is_plain_audio",
             [](const std::string& path) { return PlainAudio().open_file(path.c_str()); });
}

}  // namespace fastfeat
