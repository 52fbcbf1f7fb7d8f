#include <algorithm>
#include <cstring>

#include "bindings/bindings.h"
#include "g2p/guessing.h"

namespace fastfeat {
namespace {

// Python holds the n-grams as rows of 32-bit words, only to store them.
constexpr py::ssize_t kWordsInNgram = sizeof(Ngram) / sizeof(int32_t);

Sequences to_sequences(const py::handle& values, const py::handle& starts) {
  Sequences result{to_vector<int32_t>(values), to_vector<int32_t>(starts)};
  require(!result.starts.empty() && result.starts.front() == 0 &&
              std::is_sorted(result.starts.begin(), result.starts.end()) &&
              size_t(result.starts.back()) == result.values.size(),
          "a sequence lies outside its values");
  return result;
}

Array<int32_t> to_array(const std::vector<int32_t>& values) {
  return Array<int32_t>(py::ssize_t(values.size()), values.data());
}

// Returns the graphones' letters, their phones, where those start, and the n-grams.
py::tuple learn_g2p(const py::handle& letters, const py::handle& letter_starts,
                    const py::handle& phones, const py::handle& phone_starts) {
  const Sequences spellings = to_sequences(letters, letter_starts);
  const Sequences pronunciations = to_sequences(phones, phone_starts);
  require(spellings.size() == pronunciations.size(), "each spelling needs a pronunciation");
  Graphones graphones;
  std::vector<Ngram> ngrams;
  {
    const py::gil_scoped_release unlocked;
    graphones = find_graphones(spellings, pronunciations);
    ngrams = estimate_ngrams(graphones.words);
  }
  Array<int32_t> rows({py::ssize_t(ngrams.size()), kWordsInNgram});
  std::memcpy(rows.mutable_data(), ngrams.data(), ngrams.size() * sizeof(Ngram));
  return py::make_tuple(to_array(graphones.letters), to_array(graphones.phones.values),
                        to_array(graphones.phones.starts), rows);
}

class GraphoneNgrams {
 public:
  explicit GraphoneNgrams(Array<int32_t> rows) : rows_(std::move(rows)) {
    require(rows_.ndim() == 2 && rows_.shape(1) == kWordsInNgram &&
                is_well_formed(ngrams(), rows_.shape(0)),
            "the n-grams are damaged");
  }

  // Returns (graphones, probability) for each path.
  py::list guess(const std::vector<GraphoneRange>& letters) const {
    for (const auto& [first, end] : letters) require(0 <= first && first <= end, "no such letter");
    py::list paths;
    for (const GraphonePath& path : guess_graphones(ngrams(), letters)) {
      paths.append(py::make_tuple(path.graphones, path.probability));
    }
    return paths;
  }

 private:
  const Ngram* ngrams() const { return reinterpret_cast<const Ngram*>(rows_.data()); }

  Array<int32_t> rows_;
};

}  // namespace

void bind_g2p(py::module_& module) {
  module.def("learn_g2p", &learn_g2p);
  py::class_<GraphoneNgrams>(module, "GraphoneNgrams")
      .def(py::init<Array<int32_t>>())
      .def("guess", &GraphoneNgrams::guess);
}

}  // namespace fastfeat
