#include "tree/binned_rows.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace condex::tree {

BinnedRows::BinnedRows(const Features& features, const Dataset& data, Role role, Range range)
    : features_(&features), rows_(range.size()), columns_(features.first_sparse() * rows_) {
  std::vector<Entry> entries;
  if (data.rows.is_sparse()) read_stored(data.rows, range, entries);
  read_columns(data, role, range, entries);
  store_by_feature(entries);
  if (role == Role::held_out) return;
  fill_dense_panels();
  fill_sparse_panels();
}

// Bins every feature that read_stored does not.
void BinnedRows::read_columns(const Dataset& data, Role role, Range range,
                              std::vector<Entry>& entries) {
  const Features& features = *features_;
  const bool stored = data.rows.is_sparse();
  std::array<double, kTile> values;
  std::array<std::uint8_t, kTile> bins;
  std::array<RowId, kTile> rows;
  for (const Range tile : range.split(kTile)) {
    const Index first = tile.begin - range.begin;
    for (Index f = 0; f < (stored ? features.first_sparse() : features.size()); ++f) {
      const Feature& feature = features[f];
      if (stored && !feature.statistics) continue;
      feature.read(data, role, tile, values.data());
      if (f < features.first_sparse()) {
        feature.bin(values.data(), tile.size(), &columns_[f * rows_ + first]);
        continue;
      }
      Index kept = 0;
      for (Index i = 0; i < tile.size(); ++i) {
        rows[kept] = first + i;
        values[kept] = values[i];
        kept += values[kept] != 0 ? 1 : 0;
      }
      feature.bin(values.data(), kept, bins.data());
      for (Index i = 0; i < kept; ++i) {
        if (bins[i] == feature.zero_bin) continue;
        entries.push_back({static_cast<std::uint32_t>(f), rows[i], bins[i]});
      }
    }
  }
}

// Bins the features that are columns of a sparse table.
void BinnedRows::read_stored(const Rows& rows, Range range, std::vector<Entry>& entries) {
  const Features& features = *features_;
  const auto bin_of = [&](Index f, double value) {
    std::uint8_t bin = 0;
    features[f].bin(&value, 1, &bin);
    return bin;
  };
  for (Index f = 0; f < features.first_sparse(); ++f) {
    if (features[f].statistics) continue;
    std::fill_n(&columns_[f * rows_], rows_, bin_of(f, rows.code(features[f].column, 0)));
  }
  rows.for_entries(range, [&](Index i, Index column, double value) {
    const Index f = features.of_column(column);
    if (f < 0) return;
    const std::uint8_t bin = bin_of(f, value);
    if (f < features.first_sparse()) {
      columns_[f * rows_ + i] = bin;
    } else if (bin != features[f].zero_bin) {
      entries.push_back({static_cast<std::uint32_t>(f), static_cast<RowId>(i), bin});
    }
  });
}

void BinnedRows::store_by_feature(const std::vector<Entry>& entries) {
  if (entries.size() > std::numeric_limits<std::uint32_t>::max()) {
    fail("a block of ", rows_, " rows has more than 2**32 values that are not zero");
  }
  // Counted two places on, so that filling turns the ends into the starts.
  feature_starts_.resize(features_->size() + 2);
  for (const Entry& entry : entries) ++feature_starts_[entry.feature + 2];
  std::partial_sum(feature_starts_.begin(), feature_starts_.end(), feature_starts_.begin());
  entry_rows_.resize(entries.size());
  entry_bins_.resize(entries.size());
  for (const Entry& entry : entries) {
    const std::uint32_t at = feature_starts_[entry.feature + 1]++;
    entry_rows_[at] = entry.row;
    entry_bins_[at] = entry.bin;
  }
}

void BinnedRows::fill_dense_panels() {
  const Range all{0, rows_};
  for (const Panel& panel : features_->panels()) {
    if (panel.sparse) break;
    const Index width = std::ssize(panel.slots);
    std::uint8_t* out = dense_panels_.emplace_back(width * rows_ + simd::kReadAhead).data();
    for (const Range tile : all.split(kTile)) {
      for (Index f = panel.features.begin; f < panel.features.end; ++f) {
        const std::uint8_t* column = &columns_[f * all.end];
        const auto [slot, stride] = std::pair((*features_)[f].slot, (*features_)[f].stride);
        for (Index i = tile.begin; i < tile.end; ++i) out[i * width + slot] += stride * column[i];
      }
    }
  }
}

void BinnedRows::fill_sparse_panels() {
  const Features& features = *features_;
  const auto for_entries = [&](const auto& visit) {
    for (Index p = std::ssize(dense_panels_); p < std::ssize(features.panels()); ++p) {
      const Range some = features.panels()[p].features;
      for (Index f = some.begin; f < some.end; ++f) {
        const Index first_cell = features[f].first_cell - features[some.begin].first_cell;
        for (Index at = feature_starts_[f]; at < feature_starts_[f + 1]; ++at) {
          visit((p - std::ssize(dense_panels_)) * rows_ + entry_rows_[at],
                first_cell + entry_bins_[at]);
        }
      }
    }
  };
  row_starts_.resize((std::ssize(features.panels()) - std::ssize(dense_panels_)) * rows_ + 2);
  for_entries([&](Index list, Index) { ++row_starts_[list + 2]; });
  std::partial_sum(row_starts_.begin(), row_starts_.end(), row_starts_.begin());
  entry_cells_.resize(entry_rows_.size());
  for_entries([&](Index list, Index cell) { entry_cells_[row_starts_[list + 1]++] = cell; });
}

const std::uint8_t* BinnedRows::column(Index feature, std::vector<std::uint8_t>& buffer) const {
  if (feature < features_->first_sparse()) return &columns_[feature * rows_];
  buffer.assign(rows_, (*features_)[feature].zero_bin);
  for (Index at = feature_starts_[feature]; at < feature_starts_[feature + 1]; ++at) {
    buffer[entry_rows_[at]] = entry_bins_[at];
  }
  return buffer.data();
}

void BinnedRows::add(Index panel, const simd::CellLoops& loops, simd::RowList list, CellWord* bins,
                     CellWord* total) const {
  if (panel >= std::ssize(dense_panels_)) {
    const std::uint32_t* starts = &row_starts_[(panel - std::ssize(dense_panels_)) * rows_];
    return loops.add_sparse(list, {starts, entry_cells_.data()}, bins, total);
  }
  const Index width = std::ssize(features_->panels()[panel].slots);
  loops.add_dense(list, dense_panels_[panel].data(), width, bins, total);
}

}  // namespace condex::tree
