// The methods of Rows that bring values from the other members of a team.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/resources.hpp"
#include "data/rows.hpp"

namespace condex {

struct Rows::Gathered {
  // Each row's raw numbers, and then its identity.
  std::vector<double> values;
  Table table;
};

Index Rows::identity(Index row) const {
  const Index at = position(row);
  if (gathered_) return static_cast<Index>(gathered_->values[(at + 1) * (table_->width + 1) - 1]);
  return table_->placement ? table_->placement->number(at) : at;
}

std::vector<Index> Rows::own(std::span<const Index> numbers) const {
  const Placement placed = placement();
  std::vector<Index> indices;
  for (const Index number : numbers) {
    if (const auto row = placed.row(number)) indices.push_back(*row);
  }
  return indices;
}

std::vector<double> Rows::collect(std::span<const Index> numbers, Index count,
                                  FunctionRef<void(Index, double*)> write) const {
  constexpr double kCopies = 4;
  require_memory(kCopies * sizeof(double) * static_cast<double>(std::ssize(numbers) * (count + 1)),
                 concat("a sample of ", numbers.size(), " rows on each worker"),
                 "use fewer columns");
  // Each row that is here, after its place among the numbers.
  const Placement placed = placement();
  std::vector<double> records;
  for (Index place = 0; place < std::ssize(numbers); ++place) {
    const auto row = placed.row(numbers[place]);
    if (!row) continue;
    records.push_back(static_cast<double>(place));
    records.resize(records.size() + count);
    write(*row, records.data() + records.size() - count);
  }
  records = team().concatenate(std::move(records));
  if (records.size() != numbers.size() * (count + 1))
    fail("a row is outside the ", total(), " rows");
  std::vector<double> values(numbers.size() * count);
  for (auto record = records.begin(); record != records.end(); record += count + 1) {
    std::copy_n(record + 1, count, values.begin() + static_cast<Index>(*record) * count);
  }
  return values;
}

std::vector<double> Rows::whole(std::span<const double> values) const {
  if (!placement_) return {values.begin(), values.end()};
  std::vector<Index> numbers(total());
  std::iota(numbers.begin(), numbers.end(), 0);
  return collect(numbers, 1, [&](Index row, double* out) { *out = values[row]; });
}

Rows Rows::gather(std::vector<Index> numbers) const {
  if (!placement_) return select(std::move(numbers));
  const Index inputs = schema_->width();
  std::vector<double> values = collect(numbers, inputs + 1, [&](Index row, double* out) {
    read_inputs({row, row + 1}, out, inputs);
    if (const auto exposure = schema_->exposure()) read_exposures({row, row + 1}, out + *exposure);
    // A table of numbers holds a text label as its code, but any other label as itself.
    for (const Index j : schema_->categories()) {
      const Labels& levels = (*schema_)[j].levels;
      if (levels.is_text() || std::isnan(out[j])) continue;
      out[j] = levels.numbers()[static_cast<Index>(out[j])];
    }
    out[inputs] = static_cast<double>(identity(row));
  });
  const DenseMatrix matrix{{values.data(), Precision::float64}, inputs + 1, 1};
  const auto copy = std::make_shared<const Gathered>(
      Gathered{std::move(values), {std::ssize(numbers), inputs, matrix}});
  Rows rows(copy->table, *schema_);
  rows.origin_ = origin_;
  rows.gathered_ = copy;
  return rows;
}

}  // namespace condex
