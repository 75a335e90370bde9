#include "data/placement.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/errors.hpp"

namespace condex {

Placement::Placement(const Team& team, Index partitions, std::vector<Run> runs)
    : team_(&team), partitions_(partitions), runs_(std::move(runs)) {
  std::vector<Index> sizes;
  sizes.reserve(runs_.size());
  for (const Run& run : runs_) sizes.push_back(run.rows.size());
  const std::vector<Index> before = sums_before(sizes, 1);
  for (std::size_t r = 0; r < runs_.size(); ++r) runs_[r].first_number = before[r];
  total_ = before.back();
}

Index Placement::number(Index row) const {
  const Run& run =
      *std::ranges::upper_bound(runs_, row, {}, [](const Run& r) { return r.rows.end; });
  return run.first_number + row - run.rows.begin;
}

std::optional<Index> Placement::row(Index number) const {
  const auto run = std::ranges::upper_bound(
      runs_, number, {}, [](const Run& r) { return r.first_number + r.rows.size(); });
  if (run == runs_.end() || number < run->first_number) return std::nullopt;
  return run->rows.begin + number - run->first_number;
}

Placement Placement::select(std::span<const Index> rows) const {
  if (!std::ranges::is_sorted(rows)) fail("a team's rows can be selected only in their order");
  const auto rank = [&](Index row) { return std::ranges::lower_bound(rows, row) - rows.begin(); };
  std::vector<Run> runs = runs_;
  for (Run& run : runs) run.rows = {rank(run.rows.begin), rank(run.rows.end)};
  return {*team_, partitions_, std::move(runs)};
}

std::vector<Index> Placement::sums_before(std::span<const Index> counts, Index width) const {
  // Each count goes one partition on, so that running sums leave it out of its own.
  std::vector<std::uint64_t> all((partitions_ + 1) * width);
  for (Index r = 0; r < std::ssize(runs_); ++r) {
    std::copy_n(&counts[r * width], width, &all[(runs_[r].partition + 1) * width]);
  }
  team_->sum(all);
  for (Index i = width; i < std::ssize(all); ++i) all[i] += all[i - width];
  std::vector<Index> sums;
  const auto append = [&](Index partition) {
    sums.insert(sums.end(), all.begin() + partition * width, all.begin() + (partition + 1) * width);
  };
  for (const Run& run : runs_) append(run.partition);
  append(partitions_);
  return sums;
}

}  // namespace condex
