// The n × n kernel matrix of a set of rows, of which only small parts are ever computed.
#pragma once

#include <utility>
#include <vector>

#include "kernel/basis/features.hpp"
#include "serving/packed.hpp"

namespace condex {

// The share of a kernel matrix's diagonal below which what remains of it is rounding.
inline constexpr double kRankTolerance = 1e-12;

// Its methods are called only on the thread that started the job.
class KernelMatrix {
 public:
  using Indices = std::vector<Index>;

  virtual ~KernelMatrix() = default;

  virtual Index size() const = 0;
  virtual Matrix block(const Indices& rows, const Indices& columns,
                       const Executor& executor) const = 0;
  virtual Vector diagonal(const Indices& rows, const Executor& executor) const = 0;

  // Calls `use(range, rows)` for blocks of `among`, or of all rows if it is empty, that are short
  // enough to pass to the methods above.
  void for_blocks(const Indices& among, FunctionRef<void(Range, const Indices&)> use) const;
  virtual double mean_diagonal(const Executor& executor) const;
};

// A table's rows under a built-in kernel. `features` must outlive it. A team's rows go by their
// numbers, and are gathered at each call.
class RowKernelMatrix final : public KernelMatrix {
 public:
  RowKernelMatrix(const FeatureSpace& features, Rows rows, Mahalanobis metric,
                  KernelFunction function);

  const FeatureSpace& features() const { return *features_; }
  const Rows& rows() const { return rows_; }
  const Mahalanobis& metric() const { return metric_; }
  KernelFunction function() const { return function_; }
  Matrix points(const Indices& rows, const Executor& executor) const;
  // The same kernel on other rows.
  RowKernelMatrix on(Rows rows) const { return {*features_, std::move(rows), metric_, function_}; }

  Index size() const override { return rows_.total(); }
  Matrix block(const Indices& rows, const Indices& columns,
               const Executor& executor) const override;
  Vector diagonal(const Indices& rows, const Executor& executor) const override;
  double mean_diagonal(const Executor& executor) const override;

 private:
  const FeatureSpace* features_;
  Rows rows_;
  Mahalanobis metric_;
  KernelFunction function_;
};

}  // namespace condex
