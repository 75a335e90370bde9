// One fused pass over the rows: distances, kernel, K·v and Kᵀ·r, tile by tile, with the n × m
// kernel matrix never held unless it is small.
//
// A pass returns sums over all the rows of the dataset's team.
#pragma once

#include "data/dataset.hpp"
#include "kernel/basis/basis.hpp"

namespace condex {

struct LossSums {
  double loss = 0;  // Σ wᵢ · lossᵢ
  Matrix gradient;  // Its gradient in the coefficients.
  // outputs × the rows that are here, if they are few enough and the Hessian depends on them.
  Matrix scores{};
};

// The float32 kernel values of one dataset's rows, which the first pass leaves if they are few.
using KeptKernel = AlignedVector<float>;

class RowOperator {
 public:
  // With `kept`, every pass must be over the same rows.
  RowOperator(const Basis& basis, Precision precision, const Executor& executor,
              KeptKernel* kept = nullptr)
      : basis_(basis), precision_(precision), executor_(executor), kept_(kept) {}

  LossSums loss(const Dataset& data, const Matrix& coefficients) const;
  // The Hessian of Σ wᵢ · lossᵢ at the coefficients, times the direction. `scores` are those that
  // `loss` gave there.
  Matrix hessian_times(const Dataset& data, const Matrix& coefficients, const Matrix& scores,
                       const Matrix& direction) const;
  // outputs × the rows that are here, offsets included.
  Matrix scores(const Dataset& data, const Matrix& coefficients) const;

 private:
  struct Tile;
  struct Pass;

  LossSums run(const Pass& pass) const;
  template <class T>
  LossSums run_in(const Pass& pass) const;

  const Basis& basis_;
  Precision precision_;
  const Executor& executor_;
  KeptKernel* kept_;
};

}  // namespace condex
