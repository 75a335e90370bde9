#include "data/splits.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/random.hpp"

namespace condex {
namespace {

// A row's hash is the sum of its values', to which an absent entry of a sparse table adds nothing.
std::uint64_t hash_of(double value, double absent, Index column) {
  const auto bits = [](double x) {
    return std::isnan(x) ? 1 : std::bit_cast<std::uint64_t>(x + 0.0);
  };
  return bits(value) == bits(absent) ? 0 : random_bits(bits(value), column);
}

}  // namespace

Metric held_out_metric(std::span<const Split> splits, Objective loss, Metric::Scorer scorer,
                       Blocks kind) {
  constexpr Index kBlocks = 32;
  if (splits.empty()) fail("no rows are held out");
  const Index blocks = ceil_div(kBlocks, std::ssize(splits));
  Metric::HeldOut rows{{}, {}, {}, 0, &splits[0].held_out.team()};
  double total_weight = 0;
  for (const auto& [train, held_out] : splits) {
    const Placement placement = held_out.rows.placement();
    for (Index i = 0; i < held_out.size(); ++i) {
      const Index number = placement.number(i);
      const Index block =
          kind == Blocks::dealt ? number % blocks : number * blocks / held_out.total();
      rows.block_of_row.push_back(static_cast<std::int32_t>(rows.blocks + block));
    }
    rows.blocks += blocks;
    Outcomes outcomes;
    held_out.read(held_out.rows.all(), outcomes);
    rows.targets.insert(rows.targets.end(), outcomes.targets.begin(), outcomes.targets.end());
    const auto trust = static_cast<double>(train.total());
    for (const double weight : outcomes.weights) rows.weights.push_back(trust * weight);
    total_weight += trust * held_out.total_weight();
  }
  for (double& weight : rows.weights) weight /= total_weight;
  return {std::move(loss), std::move(rows), std::move(scorer)};
}

void hash_rows(const Dataset& data, std::uint64_t* cells, std::uint64_t* outcomes,
               const Executor& executor) {
  const Rows& rows = data.rows;
  const Index width = rows.width();
  std::vector<double> absent(width);
  rows.schema().code_row(absent.data());
  const Executor sized = executor.sized_for(static_cast<double>(rows.size() * width));
  const Index block_size = rows.is_sparse() ? 1024 : std::max<Index>(8, 16384 / width);
  sized.for_blocks(rows.all(), block_size, [&](Range block, int) {
    std::fill_n(cells + block.begin, block.size(), 0);
    std::fill_n(outcomes + block.begin, block.size(), 0);
    const auto add = [&](Index i, Index j, double value) {
      cells[block.begin + i] += hash_of(value, absent[j], j);
    };
    if (rows.is_sparse()) {
      rows.for_entries(block, add);
    } else {
      std::vector<double> buffer(block.size() * width);
      const double* values = rows.view(block, buffer.data());
      for (Index i = 0; i < block.size(); ++i) {
        for (Index j = 0; j < width; ++j) add(i, j, values[i * width + j]);
      }
    }
    Index column = width;
    for (const auto& [values, count] : {std::pair(data.targets, data.loss.targets_per_row()),
                                        std::pair(data.offsets, data.loss.outputs())}) {
      for (Index c = 0; c < count && !values.empty(); ++c, ++column) {
        for (Index i = block.begin; i < block.end; ++i) {
          outcomes[i] += hash_of(values[rows.position(i) * count + c], 0, column);
        }
      }
    }
  });
}

}  // namespace condex
