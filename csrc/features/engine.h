// Owns a plan's tables, in the form the kernels want, and spreads jobs over threads.
#pragma once

#include <vector>

#include "features/plan.h"

namespace fastfeat {

// A matrix in row-major order; no rows means no matrix.
struct DenseMatrix {
  const float* values = nullptr;
  int rows = 0, columns = 0;
};

struct Tables {
  std::vector<float> window;
  std::vector<uint32_t> salts;
  std::vector<Root> roots;
  DenseMatrix filterbank, output;  // Read only while the Engine is being built.
};

class Engine {
 public:
  // Takes the choices from `plan`; its sizes and pointers are filled in from `tables`.
  Engine(const Plan& plan, Tables tables);
  Engine(const Engine&) = delete;

  int dim() const { return plan_.dim; }

  // Returns false if a frame held a value that is not finite. No thread outlives the call.
  bool run(const std::vector<Job>& jobs, int threads) const;
  bool run(const Job& job) const;

 private:
  using Row = std::vector<SparseMatrix::Term>;

  std::vector<Row> spectrum_rows() const;
  void plan_split_radix();
  void plan_coprime();
  SparseMatrix pack_filterbank(const std::vector<Row>& rows);
  StripMatrix pack_output(const DenseMatrix& matrix);

  Plan plan_;
  Tables tables_;
  std::vector<int> slots_, row_slots_, group_lengths_;
  std::vector<SparseMatrix::Term> column_terms_, terms_;
  std::vector<float> strips_;
  std::vector<FirstButterfly> first_pass_;
};

}  // namespace fastfeat
