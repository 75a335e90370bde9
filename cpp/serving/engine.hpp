// A term, or a part of one, in a layout that predicts fast.
#pragma once

#include <memory>
#include <vector>

#include "base/scratch.hpp"
#include "data/rows.hpp"
#include "model/model.hpp"

namespace condex {

// Immutable, so that any number of threads may share one. Its term must outlive it.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  // Roughly how long a row takes in a batch, from which threads and block sizes are chosen.
  virtual double nanoseconds_per_row() const = 0;

  // Adds to the scores of each row of the block. Both methods give the same bits.
  virtual void add_block(const Rows& rows, Range block, double* scores) const = 0;
  // The same for one coded row, with no lock and no memory but `scratch`.
  virtual void add_row(const double* row, double* scores, Scratch& scratch) const = 0;
};

using Engines = std::vector<std::unique_ptr<const Engine>>;

// Adds one KernelEngine.
void add_engines(const KernelExpansion& expansion, Engines& engines);
void add_engines(const Forest& forest, Engines& engines);
void add_engines(const Linear& linear, Engines& engines);

}  // namespace condex
