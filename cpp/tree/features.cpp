#include "tree/features.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>
#include <utility>

#include "base/random.hpp"
#include "simd/tree_loops.hpp"
#include "tree/binning.hpp"

namespace condex::tree {
namespace {

bool is_plain_number(const Feature& feature) { return !feature.has_levels && !feature.statistics; }

// The mode of the largest of this many standard normal values, by extreme-value theory; zero for
// a few.
double typical_normal_maximum(Index count) {
  const double log_count = std::log(static_cast<double>(std::max<Index>(2, count)));
  return std::sqrt(std::max(0.0, 2 * log_count - std::log(4 * std::numbers::pi * log_count)));
}

// The sample of every column of numbers, in one pass over a sparse table.
std::vector<ValueSample> sample_sparse(const Rows& rows, const Executor& executor) {
  constexpr Index kBlock = 1024;
  std::vector<ValueSample> samples(rows.width());
  executor.sized_for(0).for_blocks(rows.all(), kBlock, [&](Range block, int) {
    rows.for_entries(block, [&](Index, Index column, double value) { samples[column].add(value); });
  });
  for (ValueSample& sample : samples) {
    sample.zeros = rows.size() - std::ssize(sample.others) - sample.missing;
  }
  return samples;
}

// Neighbouring features are read together, since they may share cache lines.
void sample_together(const Dataset& data, std::span<const Feature* const> features,
                     std::span<ValueSample> samples) {
  std::array<double, kTile> values;
  for (ValueSample& sample : samples) sample.others.reserve(data.size());
  for (const Range tile : data.rows.all().split(kTile)) {
    for (std::size_t j = 0; j < features.size(); ++j) {
      features[j]->read(data, Role::training, tile, values.data());
      for (Index i = 0; i < tile.size(); ++i) samples[j].add(values[i]);
    }
  }
}

// Bins the numeric features. One that could never be split is left with no bin but the missing.
void choose_bins(const Dataset& data, const Options& options, const Executor& executor,
                 std::vector<Feature>& features) {
  Random random(options.seed);
  const Dataset sample = data.total() <= kSampleRows && !data.team().has_others()
                             ? data
                             : data.sample(random, kSampleRows);
  const Index min_side = options.min_samples_leaf * sample.size() / data.total();
  const auto choose = [&](Feature& feature, const ValueSample& values) {
    if (std::ssize(values.others) + values.missing < std::max<Index>(1, min_side)) return;
    feature.cuts = choose_cuts(values, options.max_bins, min_side);
    if (feature.cuts.size() == 0 && values.missing == 0) return;
    feature.missing_bin = feature.cuts.size() + 1;
    feature.zero_bin = feature.cuts.rank(0, feature.missing_bin);
    feature.density = 1 - static_cast<double>(values.zeros) / static_cast<double>(sample.size());
  };
  std::vector<ValueSample> stored;
  if (sample.rows.is_sparse()) stored = sample_sparse(sample.rows, executor);
  const Range all{0, std::ssize(features)};
  const Index together = std::clamp<Index>(all.size() / (4 * Index{executor.threads()}), 1, 8);
  executor.for_blocks(all, together, [&](Range some, int) {
    std::vector<Feature*> unread;
    for (Feature& feature : std::span(features).subspan(some.begin, some.size())) {
      if (!stored.empty() && is_plain_number(feature)) {
        choose(feature, stored[feature.column]);
      } else if (!feature.has_levels) {
        unread.push_back(&feature);
      }
    }
    if (unread.empty()) return;
    std::vector<ValueSample> samples(unread.size());
    sample_together(sample, unread, samples);
    for (std::size_t j = 0; j < unread.size(); ++j) choose(*unread[j], samples[j]);
  });
}

}  // namespace

void Feature::read(const Dataset& data, Role role, Range range, double* out) const {
  data.rows.read_column(column, range, out);
  if (!statistics) return;
  const Index levels = data.rows.schema()[column].levels.size();
  for (Index i = 0; i < range.size(); ++i) {
    const Index fold = role == Role::training ? (*data.folds)(data.rows.identity(range.begin + i))
                                              : TargetStatistics::kAllFolds;
    out[i] = statistics->table(fold)[level_slot(out[i], levels) * data.loss.outputs() + output];
  }
}

void Feature::bin(const double* values, Index count, std::uint8_t* bins) const {
  if (!has_levels) return cuts.rank(values, count, missing_bin, bins);
  for (Index i = 0; i < count; ++i) bins[i] = level_slot(values[i], missing_bin);
}

Features::Features(const Dataset& data, const Options& options, const Executor& executor)
    : of_column_(data.rows.width(), -1) {
  add_candidates(data, options, executor);
  choose_bins(data, options, executor, features_);
  std::erase_if(features_, [](const Feature& feature) { return feature.missing_bin == 0; });
  lay_out(data.size() / executor.threads());
  const auto categories = std::ranges::count_if(
      features_, [](const Feature& feature) { return feature.has_levels && feature.cells() > 3; });
  highest_chance_ = typical_normal_maximum(categories);
}

void Features::add_candidates(const Dataset& data, const Options& options,
                              const Executor& executor) {
  const Schema& schema = data.rows.schema();
  const Index outputs = data.loss.outputs();
  std::optional<WorkingResponse> response;
  const auto sign = [&](Index input) {
    return options.monotone.empty() ? 0 : options.monotone[input];
  };
  features_.reserve(schema.coded_width());
  for (Index j = 0; j < schema.coded_width(); ++j) {
    // What is derived from a constrained column need not rise with it.
    if (j >= schema.width() && std::ranges::any_of(schema.sources(j), sign)) continue;
    const int monotone = j < schema.width() ? sign(j) : 0;
    const Index levels = schema[j].unordered_levels();
    if (monotone != 0 && schema[j].is_category()) {
      fail("monotonic_cst constrains ", schema.describe(j), ", whose categories have no order");
    }
    if (schema[j].is_category() && data.folds->by_group && !crosses_folds(data, j)) continue;
    // A derived category has thin levels, which out-of-fold statistics guard better than sets do.
    if (levels <= (j < schema.width() ? kMaxSetLevels : 0)) {
      features_.push_back({.column = j,
                           .described_as = j,
                           .has_levels = schema[j].is_category(),
                           .is_calendar_part = schema.period(j) > 0,
                           .monotone = monotone,
                           .missing_bin = static_cast<std::uint8_t>(levels)});
      continue;
    }
    if (!response) response.emplace(data, executor);
    const auto statistics = std::make_shared<const TargetStatistics>(data, j, *response, executor);
    const std::span<const double> values = statistics->table(TargetStatistics::kAllFolds);
    for (Index c = 0; c < outputs; ++c) {
      features_.push_back({.column = j,
                           .described_as = schema.coded_width() + std::ssize(tables_),
                           .statistics = statistics,
                           .output = c});
      LevelTable& table = tables_.emplace_back(LevelTable{j, std::vector<double>(levels + 1)});
      for (Index slot = 0; slot <= levels; ++slot) table.values[slot] = values[slot * outputs + c];
    }
  }
}

// Each feature takes the first slot of the last panel that has room for it.
void Features::fill_dense_panels(Index width) {
  // A shared slot's cells are read once for each of its features.
  constexpr Index kMaxSharedCells = 64;
  panels_.assign(1, {{0, 0}, false});
  for (Index f = 0; f < first_sparse_; ++f) {
    Feature& feature = features_[f];
    const auto has_room = [&](Index cells) { return cells * feature.cells() <= kMaxSharedCells; };
    if (std::ssize(panels_.back().slots) == width &&
        std::ranges::none_of(panels_.back().slots, has_room)) {
      panels_.push_back({{f, f}, false});
    }
    std::vector<Index>& slots = panels_.back().slots;
    feature.slot = std::ranges::find_if(slots, has_room) - slots.begin();
    if (feature.slot == std::ssize(slots)) slots.push_back(1);
    feature.stride = std::exchange(slots[feature.slot], slots[feature.slot] * feature.cells());
    ++panels_.back().features.end;
  }
}

void Features::lay_out(Index rows_per_thread) {
  // A sparse panel costs more for each entry and for each row, so it needs many rare features.
  constexpr double kDensestSparse = 0.3;
  constexpr Index kMinSparse = 32;
  constexpr Index kSparsePanelCells = 2048;
  constexpr double kSparsePanelEntries = 8;
  const auto dense = [](const Feature& feature) {
    return !is_plain_number(feature) || feature.density > kDensestSparse;
  };
  first_sparse_ = std::ranges::stable_partition(features_, dense).begin() - features_.begin();
  if (size() - first_sparse_ < kMinSparse) first_sparse_ = size();

  const auto count_slots = [&] {
    Index count = 0;
    for (const Panel& panel : panels_) count += std::ssize(panel.slots);
    return count;
  };
  // Narrow panels give the threads more tasks. But where the bins outgrow the cache, a small leaf
  // waits for a line of memory in each panel of each row, so a panel is as wide as a line.
  constexpr Index kCachedBytes = 4 << 20;
  constexpr Index kLineBytes = 64;
  fill_dense_panels(first_sparse_ * rows_per_thread > kCachedBytes ? kLineBytes
                                                                   : simd::kStripWidth);
  // The second pass evens out the panels.
  fill_dense_panels(ceil_div(count_slots(), std::ssize(panels_)));
  if (first_sparse_ == 0 && size() > 0) panels_.clear();
  cells_per_row_ = static_cast<double>(count_slots());
  Index first = first_sparse_;
  double entries = 0;
  for (Index f = 0; f < size(); ++f) {
    Feature& feature = features_[f];
    feature.first_cell = std::exchange(cells_, cells_ + feature.cells());
    if (!feature.statistics) of_column_[feature.column] = static_cast<std::int32_t>(f);
    if (f < first_sparse_) continue;
    cells_per_row_ += feature.density;
    entries += feature.density;
    const bool full =
        entries >= kSparsePanelEntries && cells_ - features_[first].first_cell >= kSparsePanelCells;
    if (full || f + 1 == size()) {
      panels_.push_back({{std::exchange(first, f + 1), f + 1}, true});
      entries = 0;
    }
  }
}

}  // namespace condex::tree
