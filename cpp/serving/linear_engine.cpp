// Evaluates a linear term, row by row.

#include <algorithm>

#include "serving/engine.hpp"

namespace condex {
namespace {

class LinearEngine final : public Engine {
 public:
  explicit LinearEngine(const Linear& linear) : linear_(linear) {}

  double nanoseconds_per_row() const override {
    const Index products = std::ssize(linear_.coefficients) + 4 * std::ssize(linear_.slopes);
    return static_cast<double>(4 * linear_.encoder.width() + products);
  }

  void add_block(const Rows& rows, Range block, double* scores) const override {
    constexpr Index kTile = 32;
    Scratch scratch;
    auto* buffer = scratch.take<double>(std::min(kTile, block.size()) * rows.width());
    auto* features = scratch.take<double>(linear_.encoder.features());
    for (const Range tile : block.split(kTile)) {
      const double* coded = rows.view(tile, buffer);
      for (Index i = 0; i < tile.size(); ++i, scores += linear_.outputs) {
        add(coded + i * rows.width(), features, scores);
      }
    }
  }

  void add_row(const double* row, double* scores, Scratch& scratch) const override {
    add(row, scratch.take<double>(linear_.encoder.features()), scores);
  }

 private:
  void add(const double* row, double* buffer, double* scores) const {
    const Index outputs = linear_.outputs;
    const double* features = linear_.encoder.encode(row, 1, buffer, Encoder::Infinity::missing);
    for (Index c = 0; c < outputs; ++c) {
      double sum = 0;
      for (Index f = 0; f < linear_.encoder.features(); ++f) {
        sum += (features[f] - linear_.centre[f]) * linear_.coefficients[f * outputs + c];
      }
      for (const Slopes& slopes : linear_.slopes) {
        sum += slopes.distance(row) * slopes.of(row, outputs)[c];
      }
      scores[c] += sum;
    }
  }

  const Linear& linear_;
};

}  // namespace

void add_engines(const Linear& linear, Engines& engines) {
  engines.push_back(std::make_unique<LinearEngine>(linear));
}

}  // namespace condex
