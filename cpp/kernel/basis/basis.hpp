// The functions of which a kernel model is a combination: one kernel bump at each landmark, and a
// constant. Coefficients are a matrix with a row for each of them, the intercept last, and a column
// for each output.
#pragma once

#include <span>
#include <tuple>
#include <vector>

#include "kernel/basis/features.hpp"
#include "model/model.hpp"
#include "serving/packed.hpp"

namespace condex {

struct GramSums {
  Matrix gram;   // Σᵢ weightᵢ · φ(rowᵢ) φ(rowᵢ)ᵀ
  Matrix cross;  // Σᵢ weightᵢ · φ(rowᵢ) responseᵢᵀ
};

class Basis {
 public:
  // `features` must outlive the basis. `rows` says where in the table the landmarks are, if they
  // are.
  Basis(const FeatureSpace& features, Mahalanobis metric, KernelFunction shape, Matrix landmarks,
        std::vector<Index> rows = {});

  // A fitted term's, where `features` has that term's encoder.
  Basis(const FeatureSpace& features, const KernelExpansion& expansion);

  Index size() const { return landmarks_.cols() + 1; }
  const FeatureSpace& features() const { return *features_; }
  const Mahalanobis& metric() const { return metric_; }
  KernelFunction shape() const { return shape_; }
  const Matrix& landmarks() const { return landmarks_; }
  template <class T>
  const PackedLandmarks<T>& packed() const {
    return std::get<PackedLandmarks<T>>(packed_);
  }

  // Whether these coefficients use the intercept alone.
  bool is_constant(const Matrix& coefficients) const {
    return (coefficients.topRows(size() - 1).array() == 0).all();
  }

  // Every function at every row: size() × rows.size(). For few rows only.
  Matrix evaluate(const Rows& rows, const Executor& executor) const;
  // Accumulated over blocks of rows and over their team. `responses` is empty, or has a column for
  // each row.
  GramSums gram(const Rows& rows, std::span<const double> weights, const Matrix& responses,
                const Executor& executor) const;
  // The matrix of the function's squared norm: K_mm, bordered by zeros for the intercept.
  Matrix norm_matrix(const Executor& executor) const;

  // The model's term for these coefficients, less their intercept.
  KernelExpansion expansion(const Matrix& coefficients, Precision precision) const;
  Model model(const Schema& schema, const Head& head, const Matrix& coefficients,
              Precision precision) const;

 private:
  void evaluate(const MatrixView& points, MatrixRef out, const Executor& executor) const;
  // The part of `gram` that comes from a range of the rows, in the lower triangle.
  void add_to_gram(GramSums& sums, const Rows& rows, Range range, std::span<const double> weights,
                   const Matrix& responses, const Executor& executor) const;

  const FeatureSpace* features_;
  Mahalanobis metric_;
  KernelFunction shape_;
  Matrix landmarks_;
  std::vector<Index> rows_;
  std::tuple<PackedLandmarks<float>, PackedLandmarks<double>> packed_;
};

// Throws InputError unless the model is one kernel term.
inline const KernelExpansion& expansion_of(const Model& model) {
  return model.only_term<KernelExpansion>();
}

}  // namespace condex
