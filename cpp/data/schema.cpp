#include "data/schema.hpp"

#include <algorithm>
#include <utility>

namespace condex {
namespace {

// Reading a derived column reads its operands, and theirs in turn. This bounds that work.
constexpr Index kMaxOperandReads = 64;

// Calls `visit` for a column and for everything that is read to derive it, repeats included.
void for_each_read(const Schema& schema, Index column, const auto& visit) {
  if (column == DerivedFeature::kNone) return;
  visit(column);
  if (const DerivedFeature* feature = schema.derivation(column)) {
    for_each_read(schema, feature->first, visit);
    for_each_read(schema, feature->second, visit);
  }
}

}  // namespace

Schema::Schema(std::vector<Column> columns, bool named, Reading reading)
    : contents_(std::make_shared<Contents>()),
      width_(std::ssize(columns)),
      named_(named),
      reading_(reading) {
  contents_->columns = std::move(columns);
  for (Index j = 0; j < width_; ++j) {
    const Column& column = (*this)[j];
    if (column.has_labels()) contents_->categories.push_back(j);
    if (!column.zone.is_sound()) fail("the time zone of ", describe(j), " is not valid");
    if (column.role != ColumnRole::exposure) continue;
    if (exposure_) fail("only one column can be the exposure");
    if (column.kind != ColumnKind::number && column.kind != ColumnKind::duration) {
      fail(describe(j), " is the exposure, so it must hold numbers, not labels or dates");
    }
    exposure_ = j;
  }
}

std::vector<Index> Schema::sources(Index column) const {
  std::vector<Index> inputs;
  for_each_read(*this, column, [&](Index read) {
    if (read < width_) inputs.push_back(read);
  });
  std::ranges::sort(inputs);
  inputs.erase(std::ranges::unique(inputs).begin(), inputs.end());
  return inputs;
}

void Schema::credit_inputs(double* amounts, Index count) const {
  for (Index j = width_; j < coded_width(); ++j) {
    const std::vector<Index> inputs = sources(j);
    for (const Index input : inputs) {
      for (Index c = 0; c < count; ++c) {
        amounts[input * count + c] += amounts[j * count + c] / static_cast<double>(inputs.size());
      }
    }
  }
}

Index Schema::add(const DerivedFeature& feature) {
  // First, since it refuses NaN, which has no place in an order.
  Column column = feature.column(contents_->columns);
  if (const auto known = contents_->positions.find(feature); known != contents_->positions.end()) {
    return known->second;
  }
  Index reads = 0;
  for (const Index operand : {feature.first, feature.second}) {
    for_each_read(*this, operand, [&](Index) { ++reads; });
  }
  if (reads > kMaxOperandReads) fail("a derived feature is nested too deeply");
  if (contents_.use_count() > 1) contents_ = std::make_shared<Contents>(*contents_);
  if (feature.counts_from_zero()) {
    auto& counted = contents_->counted_levels;
    column.levels = counted.try_emplace(column.levels.size(), column.levels).first->second;
  }
  const Index position = coded_width();
  contents_->positions.emplace(feature, position);
  contents_->columns.push_back(std::move(column));
  contents_->derived.push_back(feature);
  return position;
}

Schema Schema::without_derived() const {
  if (contents_->derived.empty()) return *this;
  Schema inputs({columns().begin(), columns().end()}, named_, reading_);
  inputs.strict_ = strict_;
  return inputs;
}

Schema Schema::with_strict() const {
  Schema strict = *this;
  strict.strict_ = true;
  return strict;
}

bool Schema::has_same_inputs(const Schema& other) const {
  return named_ == other.named_ && reading_ == other.reading_ &&
         (contents_ == other.contents_ || std::ranges::equal(columns(), other.columns()));
}

bool Schema::operator==(const Schema& other) const {
  return strict_ == other.strict_ && has_same_inputs(other) &&
         std::ranges::equal(derived(), other.derived());
}

std::string Schema::describe(Index column) const {
  const std::string& name = (*this)[column].name;
  const DerivedFeature* feature = derivation(column);
  if (feature == nullptr) return named_ ? concat("column '", name, "'") : concat("column ", column);
  const std::string text = concat("the ", name, " of ", describe(feature->first));
  return feature->second == DerivedFeature::kNone
             ? text
             : concat(text, " and ", describe(feature->second));
}

void Schema::complete_row(double* row) const {
  if (exposure_) row[*exposure_] = 0;
  for (Index j = width_; const DerivedFeature& feature : contents_->derived) {
    const double second = feature.second == DerivedFeature::kNone ? 0 : row[feature.second];
    row[j++] = feature(row[feature.first], second, contents_->columns);
  }
}

double Schema::checked_exposure(double exposure) const {
  if (std::isfinite(exposure) && exposure >= 0) return exposure;
  fail(describe(exposure_.value_or(0)),
       " is the exposure, so it must be finite and not negative, but ", "it holds ", exposure,
       "; correct or drop such rows");
}

}  // namespace condex
