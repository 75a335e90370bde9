#include "kernel/landmarks/kernel_matrix.hpp"

#include <cmath>

#include "kernel/basis/pairwise.hpp"

namespace condex {

void KernelMatrix::for_blocks(const Indices& among,
                              FunctionRef<void(Range, const Indices&)> use) const {
  constexpr Index kBlock = 2048;
  const Range all{0, among.empty() ? size() : std::ssize(among)};
  Indices rows;
  for (const Range range : all.split(kBlock)) {
    rows.clear();
    for (Index i = range.begin; i < range.end; ++i) rows.push_back(among.empty() ? i : among[i]);
    use(range, rows);
  }
}

double KernelMatrix::mean_diagonal(const Executor& executor) const {
  double sum = 0;
  for_blocks({}, [&](Range, const Indices& rows) { sum += diagonal(rows, executor).sum(); });
  return sum / static_cast<double>(size());
}

RowKernelMatrix::RowKernelMatrix(const FeatureSpace& features, Rows rows, Mahalanobis metric,
                                 KernelFunction function)
    : features_(&features),
      rows_(std::move(rows)),
      metric_(std::move(metric)),
      function_(function) {}

Matrix RowKernelMatrix::points(const Indices& rows, const Executor& executor) const {
  return features_->points(rows_.gather(rows), metric_, executor);
}

Matrix RowKernelMatrix::block(const Indices& rows, const Indices& columns,
                              const Executor& executor) const {
  return pairwise(Profile::kernel(function_), points(rows, executor), points(columns, executor),
                  executor);
}

Vector RowKernelMatrix::diagonal(const Indices& rows, const Executor& executor) const {
  if (function_.shape != KernelShape::polynomial) return Vector::Ones(std::ssize(rows));
  const auto [degree, offset] = function_.polynomial;
  Vector values = points(rows, executor).colwise().squaredNorm();
  for (double& value : values) value = std::pow(value + offset, degree);
  return values;
}

double RowKernelMatrix::mean_diagonal(const Executor& executor) const {
  if (function_.shape != KernelShape::polynomial) return 1;
  constexpr Index kBlock = 2048;
  double sum = 0;
  for (const Range range : rows_.all().split(kBlock)) {
    const RowKernelMatrix part = on(rows_.part(range));
    sum += part.KernelMatrix::mean_diagonal(executor) * static_cast<double>(part.size());
  }
  return rows_.team().total(sum) / static_cast<double>(size());
}

}  // namespace condex
