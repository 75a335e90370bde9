#include "serving/distribution.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "serving/knot_distribution.hpp"
#include "serving/predict.hpp"
#include "serving/row_distribution.hpp"

namespace condex {
namespace {

// Rough costs of a row, and of each answer about it, for sizing jobs.
constexpr double kNanosecondsPerRow = 500;
constexpr double kNanosecondsPerAnswer = 100;

const Distribution& distribution_of(const Model& model) {
  if (model.distribution() == nullptr) {
    fail("this model predicts only a mean; fit a ConditionalDistribution for quantiles");
  }
  return *model.distribution();
}

// Each of these classes makes the distributions of a block of rows, and calls `use(row, that)`.
class KnotRows {
 public:
  KnotRows(const KnotLaw& law, const Asked& asked) : law_(law), rows_(asked.rows) {}

  void for_block(Range block, const double* means, const auto& use) const {
    const Index width = law_.scale.schema().width();
    const Index knots = law_.cdf.outputs();
    std::vector<double> inputs(block.size() * width);
    rows_.read_inputs(block, inputs.data(), width);
    for (Index i = 0; i < block.size(); ++i) inputs[(i + 1) * width - 1] = means[block.begin + i];
    const Table table{block.size(), width,
                      DenseMatrix{{inputs.data(), Precision::float64}, width, 1}};
    const Rows second(table, law_.scale.schema());
    std::vector<double> scales(block.size());
    std::vector<double> levels(block.size() * knots);
    predict(law_.scale, second, nullptr, Output::prediction, scales.data(), Executor());
    predict(law_.cdf, second, nullptr, Output::prediction, levels.data(), Executor());
    for (Index i = 0; i < block.size(); ++i) {
      const Index row = block.begin + i;
      use(row, KnotDistribution(law_, means[row], scales[i],
                                std::span(levels).subspan(i * knots, knots)));
    }
  }

 private:
  const KnotLaw& law_;
  const Rows& rows_;
};

class MixtureRows {
 public:
  MixtureRows(const MixtureLaw& law, const Asked& asked)
      : law_(law), asked_(asked), scores_(law.signals.size() * asked.rows.size()) {
    double* out = scores_.data();
    for (const Model& signal : law.signals) {
      predict(signal, asked.rows.under(signal.schema()), nullptr, Output::unit_scores, out,
              asked.executor);
      out += asked.rows.size();
    }
  }

  void for_block(Range block, const double* means, const auto& use) const {
    const Rows& rows = asked_.rows;
    const bool multiplies = asked_.model.head().link == Link::log;
    Scratch scratch;
    auto* exposures = scratch.take<double>(block.size());
    std::fill_n(exposures, block.size(), 1.0);
    if (rows.schema().exposure()) rows.read_exposures(block, exposures);
    const double* errors = score_errors(block, scratch);
    auto* times = scratch.take<double>(block.size());
    if (law_.horizon) rows.read_column(law_.horizon->column, block, times);
    auto* inputs = scratch.take<double>(Ramp::kSignals + std::ssize(law_.signals));
    auto* parameters = scratch.take<double>(law_.family.parameters());
    for (Index i = 0; i < block.size(); ++i) {
      const Index row = block.begin + i;
      const double offset = asked_.offsets != nullptr ? asked_.offsets[row] : 0;
      // Under a log link an offset is a log exposure. Otherwise it moves the distribution.
      const double exposure = exposures[i] * (multiplies ? std::exp(offset) : 1);
      const double own_mean = means[row] - (multiplies ? 0 : exposure * offset);
      inputs[Ramp::kRate] = latent_rate(law_.family, own_mean, exposure);
      inputs[Ramp::kExposure] = exposure == 1 ? 0 : std::log(exposure);
      inputs[Ramp::kHorizon] = law_.horizon ? log_horizon(*law_.horizon, times[i]) : 0;
      for (Index k = 0; k < std::ssize(law_.signals); ++k) {
        inputs[Ramp::kSignals + k] = scores_[k * rows.size() + row];
      }
      find_parameters(inputs, parameters);
      const double doubt = errors[i] * (multiplies ? means[row] : exposure);
      use(row, RowDistribution(law_.family, {means[row], exposure, doubt}, parameters));
    }
  }

 private:
  static double log_horizon(const Horizon& horizon, double time) {
    return time > horizon.last ? std::log1p((time - horizon.last) / horizon.unit) : 0;
  }

  // The standard errors of the scores, from the holes of single columns, or else from the region.
  const double* score_errors(Range block, Scratch& scratch) const {
    auto* errors = scratch.take<double>(block.size());
    auto* values = scratch.take<double>(block.size() * Region::kMaxColumns);
    std::fill_n(errors, block.size(), 0.0);
    Index read = -1;
    for (const Hole& hole : law_.holes) {
      if (hole.column != read) asked_.rows.read_column(hole.column, block, values);
      read = hole.column;
      for (Index i = 0; i < block.size(); ++i) {
        if (!hole.holds(values[i])) continue;
        errors[i] = std::hypot(errors[i], hole.standard_error(values[i]));
      }
    }
    const Region& region = law_.region;
    const Index width = std::ssize(region.columns);
    for (Index j = 0; j < width; ++j) {
      asked_.rows.read_column(region.columns[j], block, values + j, width);
    }
    for (Index i = 0; i < block.size() && width > 0; ++i) {
      double* point = values + i * width;
      for (Index j = 0; j < width; ++j) point[j] *= region.slopes[j];
      if (errors[i] == 0) errors[i] = region.standard_error(point);
    }
    return errors;
  }

  void find_parameters(const double* inputs, double* parameters) const {
    const Index count = law_.family.parameters();
    const double* coefficients = law_.coefficients.data();
    std::copy_n(coefficients, count, parameters);
    for (const Ramp& ramp : law_.ramps) {
      coefficients += count;
      const double value = std::clamp(inputs[ramp.input], ramp.low, ramp.high);
      for (Index p = 0; p < count; ++p) parameters[p] += value * coefficients[p];
    }
  }

  const MixtureLaw& law_;
  const Asked& asked_;
  std::vector<double> scores_;  // Signal after signal.
};

KnotRows rows_of(const KnotLaw& law, const Asked& asked) { return {law, asked}; }
MixtureRows rows_of(const MixtureLaw& law, const Asked& asked) { return {law, asked}; }

// Calls `use` with each row's index and distribution, on any thread.
void for_each_row(const Asked& asked, Index answers, const auto& use) {
  constexpr Index kBlock = 128;
  const Distribution& distribution = distribution_of(asked.model);
  const Rows& rows = asked.rows;
  std::vector<double> means(rows.size());
  predict(asked.model, rows, asked.offsets, Output::prediction, means.data(), asked.executor);
  const double cost = kNanosecondsPerRow + kNanosecondsPerAnswer * static_cast<double>(answers);
  std::visit(
      [&](const auto& law) {
        const auto source = rows_of(law, asked);
        asked.executor.sized_for(cost * static_cast<double>(rows.size()))
            .for_blocks(rows.all(), kBlock,
                        [&](Range block, int) { source.for_block(block, means.data(), use); });
      },
      distribution.law());
}

// `answer(distribution, j, value)` gives the result for a row's jth argument.
void answer_each(const Asked& asked, Arguments arguments, double* out, const auto& answer) {
  if (!arguments.shared() && std::ssize(arguments.values) != asked.rows.size() * arguments.count) {
    fail("each row needs a row of arguments");
  }
  for_each_row(asked, arguments.count, [&](Index row, const auto& distribution) {
    for (Index j = 0; j < arguments.count; ++j) {
      out[row * arguments.count + j] = answer(distribution, j, arguments.of(row)[j]);
    }
  });
}

void require_probability(double value, const char* name) {
  const bool inside = value > 0 && value < 1;
  if (!inside) fail(name, " must be strictly between 0 and 1, not ", value);
}

}  // namespace

void quantiles(const Asked& asked, Arguments levels, double* out) {
  for (const double level : levels.values) require_probability(level, "q");
  std::vector<Level> shared;
  if (levels.shared()) shared = std::vector<Level>(levels.values.begin(), levels.values.end());
  answer_each(asked, levels, out, [&](const auto& distribution, Index j, double level) {
    return distribution.quantile(shared.empty() ? Level(level) : shared[j]);
  });
}

void cdfs(const Asked& asked, Arguments values, double* out) {
  answer_each(asked, values, out,
              [](const auto& distribution, Index, double y) { return distribution.cdf(y); });
}

void log_densities(const Asked& asked, Arguments values, double* out) {
  answer_each(asked, values, out, [](const auto& distribution, Index, double y) {
    return distribution.log_density(y);
  });
}

void draws(const Asked& asked, Arguments uniforms, std::span<const double> normals, double* out) {
  const Index count = uniforms.count;
  if (std::ssize(normals) != asked.rows.size() * count ||
      normals.size() != uniforms.values.size()) {
    fail("each draw needs a uniform and a normal number");
  }
  for_each_row(asked, count, [&](Index row, const auto& distribution) {
    for (Index at = row * count; at < (row + 1) * count; ++at) {
      out[at] = distribution.draw(uniforms.values[at], normals[at]);
    }
  });
}

void intervals(const Asked& asked, double coverage, double* out) {
  require_probability(coverage, "coverage");
  const double nominal = distribution_of(asked.model).nominal_coverage(coverage);
  const Level low((1 - nominal) / 2);
  const Level high((1 + nominal) / 2);
  for_each_row(asked, 2, [&](Index row, const auto& distribution) {
    std::tie(out[2 * row], out[2 * row + 1]) = distribution.interval(low, high);
  });
}

void quadratures(const Asked& asked, double* values, double* weights) {
  const Index nodes = quadrature_nodes(asked.model);
  for_each_row(asked, nodes / 10, [&](Index row, const auto& distribution) {
    distribution.quadrature(values + row * nodes, weights + row * nodes);
  });
}

Index quadrature_nodes(const Model& model) {
  const auto* mixture = std::get_if<MixtureLaw>(&distribution_of(model).law());
  return mixture != nullptr ? RowDistribution::nodes(mixture->family) : KnotDistribution::kNodes;
}

}  // namespace condex
