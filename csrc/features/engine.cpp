#include "features/engine.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "features/kernels.h"

namespace fastfeat {
namespace {

// Threads take this many frames at a time: enough to hide the hand-over, few enough to balance.
constexpr int64_t kFramesPerPiece = 256;

struct Location {
  int re, im;
  float sign;  // Of the imaginary part.
};

Location locate_bin(int bin, const int fft_size) {
  int size = fft_size;
  for (; size % 4 == 0; size /= 2, bin /= 2) {
    if (bin % 2 == 0) continue;
    const bool mirrored = bin % 4 == 3;
    const int slot = complex_slot((mirrored ? size - bin : bin) / 4, size / 4);
    return {size / 2 + slot, size / 4 * 3 + slot, mirrored ? -1.0f : 1.0f};
  }
  return {complex_slot(bin, size), fft_size + complex_slot(bin, size), 1.0f};
}

// Room for the imaginary parts of the last transform, and for the pairs of an odd radix.
int spare_vectors(int size) {
  while (size % 4 == 0) size /= 2;
  int rest = size;
  while (smallest_factor(rest) < rest) rest /= smallest_factor(rest);
  return size + 2 * rest;
}

void check_columns(const DenseMatrix& matrix, size_t inputs) {
  if (matrix.rows > 0 && size_t(matrix.columns) != inputs) {
    throw std::invalid_argument("a matrix of the plan has the wrong number of columns");
  }
}

std::vector<std::vector<SparseMatrix::Term>> sparse_rows(const DenseMatrix& matrix,
                                                         const std::vector<int>& slots) {
  check_columns(matrix, slots.size());
  std::vector<std::vector<SparseMatrix::Term>> rows(matrix.rows);
  const float* value = matrix.values;
  for (auto& row : rows) {
    for (int column = 0; column < matrix.columns; ++column, ++value) {
      if (*value != 0) row.push_back({slots[column], *value});
    }
  }
  return rows;
}

std::vector<Job> cut_into_pieces(const std::vector<Job>& jobs, int64_t shift) {
  std::vector<Job> pieces;
  for (const Job& job : jobs) {
    for (int64_t first = 0; first < job.num_frames; first += kFramesPerPiece) {
      Job& piece = pieces.emplace_back(job);
      piece.start += first * shift;
      piece.first_frame += first;
      piece.num_frames = std::min(kFramesPerPiece, job.num_frames - first);
      piece.out += first * job.frame_stride;
    }
  }
  return pieces;
}

}  // namespace

void Engine::plan_split_radix() {
  const int size = plan_.fft.size, quarter = size / 4;
  for (int bin = 0; bin <= size / 2; ++bin) slots_.push_back(locate_bin(bin, size).re);
  for (int n = 0; n < quarter; ++n) {
    FirstButterfly& butterfly = first_pass_.emplace_back(FirstButterfly{{}, tables_.roots[n]});
    for (int j = 0; j < 4 && n + j * quarter < plan_.framing.length; ++j) {
      butterfly.window[j] = tables_.window[n + j * quarter];
    }
  }
  plan_.fft.first_pass = first_pass_.data();
}

// Sample odd * i + 16 * j is point i of the column 16 * j, all modulo the size.
void Engine::plan_coprime() {
  const int size = plan_.fft.size, odd = size / kCoprimeRows;
  column_terms_.resize(size);
  for (int j = 0; j < odd; ++j) {
    for (int i = 0; i < kCoprimeRows; ++i) {
      const int sample = (odd * i + kCoprimeRows * j) % size;
      const bool is_windowed = only_windows(plan_.conditioning) && sample < plan_.framing.length;
      column_terms_[sample % odd * kCoprimeRows + i] = {sample * isa().lanes,
                                                        is_windowed ? tables_.window[sample] : 1};
    }
  }
  std::vector<int> row_bins(odd);  // The columns are in that order, so the bins are too.
  for (int bin = 0; bin < odd; ++bin) {
    row_slots_.push_back(complex_slot(bin, odd));
    row_bins[kCoprimeRows * bin % odd] = bin;
  }
  for (int bin = 0; bin <= size / 2; ++bin) {
    const Location row = locate_bin(bin % kCoprimeRows, kCoprimeRows);
    const int own = row_bins[bin % odd], mirrored = (odd - own) % odd;
    const bool is_mirrored = row.re < 2 ? mirrored < own : row.sign < 0;
    slots_.push_back(row.re * odd + row_slots_[is_mirrored ? mirrored : own]);
  }
  plan_.fft.column_terms = column_terms_.data();
  plan_.fft.row_slots = row_slots_.data();
}

SparseMatrix Engine::pack_filterbank(const std::vector<Row>& rows) {
  constexpr size_t kGroup = SparseMatrix::kGroup;
  const int lanes = isa().lanes;
  for (size_t first = 0; first < rows.size(); first += kGroup) {
    const size_t end = std::min(first + kGroup, rows.size());
    size_t length = 0;
    for (size_t row = first; row < end; ++row) length = std::max(length, rows[row].size());
    group_lengths_.push_back(int(length));
    for (size_t i = 0; i < length; ++i) {
      for (size_t row = first; row < first + kGroup; ++row) {
        const auto term = row < end && i < rows[row].size() ? rows[row][i] : SparseMatrix::Term{};
        terms_.push_back({term.offset * lanes, term.weight});
      }
    }
  }
  return {int(rows.size()), group_lengths_.data(), terms_.data()};
}

StripMatrix Engine::pack_output(const DenseMatrix& matrix) {
  check_columns(matrix, plan_.filterbank.rows);
  for (int first = 0; first < matrix.rows; first += StripMatrix::kStrip) {
    for (int column = 0; column < matrix.columns; ++column) {
      for (int row = first; row < first + StripMatrix::kStrip; ++row) {
        strips_.push_back(row < matrix.rows ? matrix.values[row * matrix.columns + column] : 0);
      }
    }
  }
  return {matrix.rows, matrix.columns, strips_.data()};
}

// Without a filterbank, a matrix still puts the bins in order.
std::vector<Engine::Row> Engine::spectrum_rows() const {
  std::vector<Row> rows;
  const int size = plan_.fft.size;
  if (plan_.fft.spectrum != Spectrum::kComplex) {
    if (tables_.filterbank.rows > 0) return sparse_rows(tables_.filterbank, slots_);
    for (int slot : slots_) rows.push_back({{slot, 1.0f}});
    return rows;
  }
  // Kaldi's packing: the two real bins, then the parts of each complex one.
  rows = {{{slots_.front(), 1.0f}}, {{slots_.back(), 1.0f}}};
  for (int bin = 1; bin < size / 2; ++bin) {
    const Location at = locate_bin(bin, size);
    rows.push_back({{at.re, 1.0f}});
    rows.push_back({{at.im, at.sign}});
  }
  return rows;
}

Engine::Engine(const Plan& plan, Tables tables) : plan_(plan), tables_(std::move(tables)) {
  const int length = int(tables_.window.size()), size = int(tables_.roots.size());
  const bool dithered = !tables_.salts.empty();
  if (length < 1 || size < length || (dithered && tables_.salts.size() != size_t(length))) {
    throw std::invalid_argument("the tables of the plan do not fit together");
  }
  plan_.framing.length = length;
  plan_.dither.salts = dithered ? tables_.salts.data() : nullptr;
  plan_.conditioning.window = tables_.window.data();
  plan_.fft = {size, tables_.roots.data(), spare_vectors(size), plan.fft.spectrum, nullptr};
  const bool is_coprime = size > kCoprimeRows && size % (2 * kCoprimeRows) == kCoprimeRows;
  is_coprime&& plan.fft.spectrum != Spectrum::kComplex ? plan_coprime() : plan_split_radix();
  plan_.fft.slots = slots_.data();
  plan_.filterbank = pack_filterbank(spectrum_rows());
  plan_.output = pack_output(tables_.output);
  plan_.dim = plan_.output.rows ? plan_.output.rows : plan_.filterbank.rows;
  if (plan_.energy.column < 0 || plan_.energy.column >= plan_.dim) {
    throw std::invalid_argument("the energy's column is outside the output");
  }
}

bool Engine::run(const Job& job) const {
  const FeatureKernels& kernels = feature_kernels();
  return kernels.compute_features(plan_, job, AlignedBytes(kernels.scratch_bytes(plan_)).get());
}

bool Engine::run(const std::vector<Job>& jobs, int threads) const {
  const FeatureKernels& kernels = feature_kernels();
  const std::vector<Job>& pieces = threads > 1 ? cut_into_pieces(jobs, plan_.framing.shift) : jobs;
  const size_t workers = std::min<size_t>(std::max(threads, 1), pieces.size());
  if (workers == 0) return true;
  std::vector<AlignedBytes> scratch;
  for (size_t i = 0; i < workers; ++i) scratch.emplace_back(kernels.scratch_bytes(plan_));

  std::atomic<size_t> next{0};
  std::atomic<bool> finite{true};
  const auto work = [&](void* memory) {
    for (size_t i; (i = next++) < pieces.size();) {
      if (!kernels.compute_features(plan_, pieces[i], memory)) finite = false;
    }
  };
  std::vector<std::thread> helpers;
  helpers.reserve(workers - 1);
  try {
    for (size_t i = 1; i < workers; ++i) helpers.emplace_back(work, scratch[i].get());
  } catch (const std::system_error&) {
    // The system has no more threads to give; those that started share the work.
  }
  work(scratch[0].get());
  for (std::thread& helper : helpers) helper.join();
  return finite;
}

}  // namespace fastfeat
