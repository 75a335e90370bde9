// Rows that are held out. The caller chooses them; the core never does.
#pragma once

#include <cstdint>
#include <span>

#include "data/dataset.hpp"
#include "objective/metric.hpp"

namespace condex {

// Rows to fit on, and other rows on which to judge that fit.
struct Split {
  Dataset train;
  Dataset held_out;
};

// Rows are dealt round the blocks, so that the order of a sorted table does not matter. Or they
// stay with their `neighbours`, with which they err together if the table is in time order or in
// groups.
enum class Blocks : std::uint8_t { dealt, neighbours };

// Judges the held-out rows of these splits, one split after another. Each split has the same number
// of blocks. Its rows count in proportion to those that it trains on, since a fit of more rows is
// more like the final one.
Metric held_out_metric(std::span<const Split> splits, Objective loss, Metric::Scorer scorer = {},
                       Blocks kind = Blocks::dealt);

// For each row that is here, a hash of its columns and one of its targets and offsets, so that the
// caller can find copies. They do not depend on how the table is stored.
void hash_rows(const Dataset& data, std::uint64_t* cells, std::uint64_t* outcomes,
               const Executor& executor);

}  // namespace condex
