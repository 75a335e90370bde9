// Selecting and reading rows. What passes between the members of a team is in gather.cpp.

#include "data/rows.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "simd/loops.hpp"

namespace condex {
namespace {

constexpr Index kCacheLine = 64;

// Starts loading `count` values.
template <class T>
void prefetch_values(const T* values, Index count) {
  for (Index i = 0; i < count; i += kCacheLine / sizeof(T)) {
    __builtin_prefetch(values + i, 0, 2);
    asm volatile("");  // Or GCC drops a function that does nothing else.
  }
}

// The value at `column` among a sparse row's entries, or `absent`. The search has no branch on the
// columns, which would be mispredicted at every other step, so several rows' searches overlap.
template <class T>
double stored_value(const auto* columns, const T* values, Range entries, Index column,
                    double absent) {
  if (entries.size() == 0) return absent;
  Index at = entries.begin;
  for (Index size = entries.size(); size > 1; size -= size / 2) {
    at += columns[at + size / 2] <= column ? size / 2 : 0;
  }
  const std::array<double, 2> choices{absent, values[at]};
  return choices[columns[at] == column ? 1 : 0];
}

}  // namespace

Rows::Rows(const Table& table, const Schema& schema)
    : table_(&table), origin_(&table), schema_(&schema), placement_(table.placement) {
  if (table.width != schema.width()) {
    fail("X has ", table.width, " features, but the model is expecting ", schema.width(),
         " features as input");
  }
  std::vector<std::vector<double>> codes;
  for (Index p = 0; p < table.pieces(); ++p) {
    if (!std::holds_alternative<Frame>(table.piece(p).storage)) continue;
    for (Index j = 0; j < table.width; ++j) {
      const TextColumn* text = table.piece(p).text_column(j);
      if (text == nullptr) continue;
      codes.resize(table.pieces() * table.width);
      std::vector<double>& own = codes[p * table.width + j];
      own.reserve(text->dictionary.size());
      for (const std::string& label : text->dictionary) own.push_back(schema.code_text(j, label));
    }
  }
  if (!codes.empty()) dictionary_codes_ = std::make_shared<const decltype(codes)>(std::move(codes));
}

Rows Rows::under(const Schema& schema) const {
  if (!schema.has_same_inputs(*schema_)) fail("the model was fitted on other columns");
  Rows same = *this;
  same.schema_ = &schema;
  return same;
}

Rows Rows::select(std::vector<Index> indices) const {
  Rows selected = *this;
  if (placement_) selected.placement_ = std::make_shared<Placement>(placement_->select(indices));
  for (Index& index : indices) {
    if (index < 0 || index >= size()) fail("row ", index, " is outside the ", size(), " rows");
    index = position(index);
  }
  selected.selection_ = std::make_shared<const std::vector<Index>>(std::move(indices));
  return selected;
}

Rows Rows::part(Range rows) const {
  std::vector<Index> indices(rows.size());
  std::iota(indices.begin(), indices.end(), rows.begin);
  Rows alone = *this;
  alone.placement_ = nullptr;
  return alone.select(std::move(indices));
}

Rows::Stretch Rows::first_stretch(Range rows) const {
  const Index* positions = selection_ ? selection_->data() + rows.begin : nullptr;
  Stretch stretch{table_, 0, rows.size(), selection_ ? 0 : rows.begin, positions};
  const auto* pieces = std::get_if<Pieces>(&table_->storage);
  if (pieces == nullptr) return stretch;
  stretch.piece = pieces->holding(position(rows.begin));
  stretch.table = pieces->tables[stretch.piece];
  const Range held = pieces->rows(stretch.piece);
  stretch.shift -= held.begin;
  const auto elsewhere = [&](Index at) { return at < held.begin || at >= held.end; };
  stretch.size = selection_
                     ? std::find_if(positions, positions + rows.size(), elsewhere) - positions
                     : std::min(rows.end, held.end) - rows.begin;
  return stretch;
}

void Rows::read(Range rows, double* out) const {
  read_inputs(rows, out, width());
  if (schema_->derived().empty()) return;
  for (Index i = 0; i < rows.size(); ++i) schema_->complete_row(out + i * width());
}

void Rows::read_inputs(Range rows, double* out, Index stride) const {
  for_stretches(rows, [&](Index done, const Stretch& stretch) {
    read_inputs(stretch, out + done * stride, stride);
  });
  if (const auto exposure = schema_->exposure()) {
    for (Index i = 0; i < rows.size(); ++i) out[i * stride + *exposure] = 0;
  }
}

void Rows::read_exposures(Range rows, double* out) const {
  for_stretches(rows, [&](Index done, const Stretch& stretch) {
    const Index column = schema_->exposure().value();
    // A column of text with no labels at all is one of missing values.
    if (stretch.table->text_column(column) != nullptr) schema_->checked_exposure(kMissing);
    read_raw_column(column, stretch, out + done, 1);
  });
  for (Index i = 0; i < rows.size(); ++i) schema_->checked_exposure(out[i]);
}

const double* Rows::view(Range rows, double* buffer) const {
  const auto* dense = std::get_if<DenseMatrix>(&table_->storage);
  if (dense != nullptr && dense->values.precision == Precision::float64 && !selection_ &&
      dense->column_stride == 1 && dense->row_stride == width() && schema_->is_plain()) {
    return static_cast<const double*>(dense->values.data) + rows.begin * width();
  }
  read(rows, buffer);
  return buffer;
}

void Rows::read_derived(Index column, Range rows, double* out, Index stride) const {
  constexpr Index kTile = 128;
  const DerivedFeature& feature = *schema_->derivation(column);
  std::array<double, kTile> second{};
  for (const Range tile : rows.split(kTile)) {
    read_column(feature.first, tile, out, stride);
    if (feature.second != DerivedFeature::kNone) read_column(feature.second, tile, second.data());
    for (Index i = 0; i < tile.size(); ++i) {
      out[i * stride] = schema_->derive(column, out[i * stride], second[i]);
    }
    if (tile.end < rows.end) out += kTile * stride;
  }
}

void Rows::read_column(Index column, Range rows, double* out, Index stride) const {
  if (column >= schema_->width()) return read_derived(column, rows, out, stride);
  for_stretches(rows, [&](Index done, const Stretch& stretch) {
    read_column(column, stretch, out + done * stride, stride);
  });
}

void Rows::read_inputs(const Stretch& stretch, double* out, Index stride) const {
  const Index columns = schema_->width();
  const auto code_rows = [&] {
    if (schema_->categories().empty()) return;
    for (Index i = 0; i < stretch.size; ++i) schema_->code_row(out + i * stride);
  };
  const auto* dense = std::get_if<DenseMatrix>(&stretch.table->storage);
  if (dense != nullptr && std::abs(dense->column_stride) <= std::abs(dense->row_stride)) {
    dense->values.visit([&](const auto* values) {
      stretch.for_rows([&](Index i, Index at) {
        const auto* row = values + at * dense->row_stride;
        for (Index j = 0; j < columns; ++j) out[i * stride + j] = row[j * dense->column_stride];
      });
    });
    code_rows();
  } else if (dense != nullptr && dense->values.precision == Precision::float64 &&
             dense->row_stride == 1 && stretch.positions == nullptr) {
    const double* values = static_cast<const double*>(dense->values.data) + stretch.shift;
    constexpr Index kLanes = 8;
    for (Index first = 0; first < columns; first += kLanes) {
      const simd::Tile<const double> some{values + first * dense->column_stride, stretch.size,
                                          std::min(kLanes, columns - first), dense->column_stride};
      simd::loops().matrix.transpose(some, out + first, stride);
      for (Index j = 0; j < some.cols; ++j) {
        prefetch_values(some.data + j * some.stride + some.rows, some.rows);
      }
    }
    code_rows();
  } else if (stretch.table->is_sparse()) {
    const double absent = schema_->absent();
    for (Index i = 0; i < stretch.size; ++i) std::fill_n(out + i * stride, columns, absent);
    for (const Index j : schema_->categories()) {
      for (Index i = 0; i < stretch.size; ++i) out[i * stride + j] = code(j, absent);
    }
    for_entries(stretch, [&](Index i, Index j, double value) { out[i * stride + j] = value; });
  } else {
    for (Index j = 0; j < columns; ++j) read_column(j, stretch, out + j, stride);
  }
}

void Rows::read_column(Index column, const Stretch& stretch, double* out, Index stride) const {
  if (const TextColumn* text = stretch.table->text_column(column)) {
    const std::vector<double>& codes = (*dictionary_codes_)[stretch.piece * table_->width + column];
    stretch.for_rows([&](Index i, Index at) {
      const auto entry = static_cast<std::uint32_t>(text->positions[at]);
      out[i * stride] = entry < codes.size() ? codes[entry] : kMissing;
    });
    return;
  }
  read_raw_column(column, stretch, out, stride);
  const Column& described = (*schema_)[column];
  if (!described.has_labels() && described.role == ColumnRole::feature) return;
  for (Index i = 0; i < stretch.size; ++i) out[i * stride] = described.code(out[i * stride]);
}

void Rows::read_raw_column(Index column, const Stretch& stretch, double* out, Index stride) const {
  const auto copy = [&](Numbers numbers, Index first, Index step) {
    numbers.visit([&](const auto* values) {
      // A tile reads a little of many columns, which are more streams than the processor follows.
      if (step == 1 && stride > 1 && stretch.positions == nullptr) {
        prefetch_values(values + first + stretch.shift + stretch.size, stretch.size);
      }
      // The columns that share a cache line of a row take turns at fetching it for the next tile.
      constexpr Index kSharing = kCacheLine / sizeof(*values);
      if (step > kSharing && stretch.positions == nullptr && stretch.size % kSharing == 0 &&
          stretch.shift + 2 * stretch.size <= stretch.table->rows) {
        const auto* in = values + first + stretch.shift * step;
        const Index ahead = (stretch.size + column % kSharing) * step;
        for (Index i = 0; i < stretch.size; i += kSharing, in += kSharing * step) {
          prefetch_values(in + ahead, 1);
          for (Index k = 0; k < kSharing; ++k) out[(i + k) * stride] = in[k * step];
        }
        return;
      }
      stretch.for_rows([&](Index i, Index at) { out[i * stride] = values[first + at * step]; });
    });
  };
  const auto& storage = stretch.table->storage;
  if (const auto* dense = std::get_if<DenseMatrix>(&storage)) {
    copy(dense->values, column * dense->column_stride, dense->row_stride);
  } else if (const auto* sparse = std::get_if<SparseMatrix>(&storage)) {
    sparse->values.visit([&](const auto* values) {
      stretch.for_rows([&](Index i, Index at) {
        const Range entries{sparse->row_starts[at], sparse->row_starts[at + 1]};
        out[i * stride] =
            stored_value(sparse->columns.data(), values, entries, column, schema_->absent());
      });
    });
  } else {
    const auto& numbers = std::get<NumberColumn>(std::get<Frame>(storage)[column]);
    copy(numbers.values, 0, numbers.stride);
  }
}

}  // namespace condex
