// A linear term is a sum already. Each feature's part goes to its column, and a slope's to its
// number, which adds nothing at its centre whatever the level.

#include <vector>

#include "explain/term.hpp"

namespace condex {
namespace {

class LinearParts final : public TermExplainer {
 public:
  explicit LinearParts(const Linear& linear) : linear_(linear) {}

  double nanoseconds_per_row() const override {
    return 2.0 * static_cast<double>(linear_.coefficients.size() + linear_.slopes.size());
  }

  void add_block(const Rows& rows, Range block, Contributions out) const override {
    const Encoder& encoder = linear_.encoder;
    std::vector<double> row(rows.width());
    std::vector<double> buffer(encoder.features());
    for (Index i = 0; i < block.size(); ++i) {
      rows.read({block.begin + i, block.begin + i + 1}, row.data());
      const double* features =
          encoder.encode(row.data(), 1, buffer.data(), Encoder::Infinity::missing);
      for (Index c = 0; c < out.outputs; ++c) {
        for (Index j = 0; j < encoder.inputs(); ++j) {
          const Range own = encoder.features_of(j);
          for (Index f = own.begin; f < own.end; ++f) {
            out(i, encoder[j].column, c) +=
                (features[f] - linear_.centre[f]) * linear_.coefficients[f * out.outputs + c];
          }
        }
        for (const Slopes& slopes : linear_.slopes) {
          out(i, slopes.number, c) +=
              slopes.distance(row.data()) * slopes.of(row.data(), out.outputs)[c];
        }
      }
    }
  }

 private:
  const Linear& linear_;
};

}  // namespace

std::unique_ptr<const TermExplainer> explainer_of(const Linear& linear) {
  return std::make_unique<LinearParts>(linear);
}

}  // namespace condex
