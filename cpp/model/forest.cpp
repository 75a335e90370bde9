#include "model/forest.hpp"

#include <utility>

namespace condex {

Forest::Forest(ForestDescription description)
    : description_(std::move(description)), inputs_(description_), walk_(description_, inputs_) {
  if (ForestSweep::suits(description_))
    sweep_ = std::make_unique<ForestSweep>(description_, inputs_);
  sweeps_one_row_ = sweeps(1) && sweep_->serves_one_row();
}

bool Forest::sweeps(Index rows) const {
  return sweep_ &&
         sweep_->nanoseconds(rows) < walk_.nanoseconds_per_row() * static_cast<double>(rows);
}

double Forest::nanoseconds_per_row() const {
  constexpr Index kRows = simd::SweepTile::kMostRows;
  return sweeps(kRows) ? sweep_->nanoseconds(kRows) / kRows : walk_.nanoseconds_per_row();
}

void Forest::add_block(const Rows& rows, Range block, double* scores) const {
  if (sweeps(block.size())) {
    sweep_->add_block(rows, block, scores);
  } else {
    walk_.add_block(rows, block, scores);
  }
}

void Forest::add_row(const double* row, double* scores, Scratch& scratch) const {
  if (sweeps_one_row_) {
    sweep_->add_row(row, scores, scratch);
  } else {
    walk_.add_row(row, scores, scratch);
  }
}

std::shared_ptr<const Term> Forest::scaled(double factor) const {
  ForestDescription description = description_;
  for (Tree& tree : description.trees) {
    for (TreeNode& node : tree.nodes) node.value *= factor;
  }
  return std::make_shared<Forest>(std::move(description));
}

std::shared_ptr<const Term> Forest::read(ByteReader& in, const Schema& schema, Index outputs) {
  return std::make_shared<Forest>(ForestDescription::read(in, schema, outputs));
}

}  // namespace condex
