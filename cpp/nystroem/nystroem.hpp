// Nyström features. With K_mm = L Lᵀ they are φ(x) = L⁻¹ k(x), and φ(x) · φ(x') approximates the
// kernel.
//
// The factorization pivots, and drops each landmark that those before it explain to rounding, so
// repeated or crowded landmarks lower the rank and leave the features finite.
#pragma once

#include <vector>

#include "kernel/basis/basis.hpp"
#include "kernel/landmarks/kernel_matrix.hpp"
#include "model/model.hpp"
#include "nystroem/components.hpp"

namespace condex {

struct Whitening {
  Index rank;
  // The landmarks that are kept, and L⁻ᵀ. At rank zero, one landmark with a zero coefficient.
  std::vector<Index> pivots;
  Matrix coefficients;
};

// Throws InputError if the landmarks' kernel matrix is not positive semi-definite.
Whitening whiten(Matrix landmark_kernel, const Executor& executor);

// The features of a table's rows under a built-in kernel.
class NystroemMap final : public FeatureRows {
 public:
  // `kernel` must outlive the map, and `landmarks` are points in its metric. A wish for float32 is
  // granted only where L⁻¹ would not blow up its rounding.
  NystroemMap(const RowKernelMatrix& kernel, const Matrix& landmarks, Precision wish,
              const Executor& executor);

  Index rank() const { return whitening_.rank; }
  const RowKernelMatrix& kernel() const { return kernel_; }
  const Basis& basis() const { return basis_; }
  const Matrix& coefficients() const { return whitening_.coefficients; }
  Precision precision() const { return precision_; }

  const Team& team() const override { return kernel_.rows().team(); }
  Index rows() const override { return kernel_.rows().size(); }
  Index size() const override { return std::ssize(whitening_.pivots); }
  Matrix features(Range block, const Executor& executor) const override;

  // The features, followed by zeros up to `outputs`.
  Model feature_model(Index outputs) const;

 private:
  Model padded_model(Index outputs) const;

  const RowKernelMatrix& kernel_;
  Whitening whitening_;
  Basis basis_;
  Precision precision_;
  Model features_;
};

// From a model of features φ, that of directionsᵀ φ(x) + intercept.
Model project(const Model& model, const Matrix& directions, std::vector<double> intercept,
              const Executor& executor);

// Writes a transformer's outputs for each row in turn. Throws InputError for any other model.
template <class Out>
void transform(const Model& model, const Rows& rows, Out* out, const Executor& executor);

// For a model of features Φ, vectors · Φ Φᵀ, in two passes that hold no Φ. `vectors` has a column
// for each row.
Matrix times_kernel(const Model& model, const Rows& rows, const Matrix& vectors,
                    const Executor& executor);

// The mean of k(x, x) over the rows, as a transformer encodes them.
double mean_diagonal(const Model& model, const Rows& rows, const Executor& executor);

}  // namespace condex
