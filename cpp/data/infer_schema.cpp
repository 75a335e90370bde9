#include "data/infer_schema.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "data/raw_values.hpp"
#include "data/rows.hpp"

namespace condex {
namespace {

// What one column holds.
struct Occurring {
  std::unordered_set<std::string> texts;
  std::unordered_set<double> numbers;

  void add(const TextColumn& column, Index rows) {
    const std::vector<char> occurs = used_entries(column, rows);
    for (Index i = 0; i < std::ssize(occurs); ++i) {
      if (occurs[i] != 0) texts.insert(column.dictionary[i]);
    }
  }

  void add(const Rows& raw, Index column) {
    constexpr Index kBlock = 4096;
    std::vector<double> values(std::min(kBlock, raw.size()));
    for (const Range block : raw.all().split(kBlock)) {
      raw.read_column(column, block, values.data());
      for (const double value : std::span(values).first(block.size())) {
        if (!std::isnan(value)) numbers.insert(value);
      }
    }
  }

  void add(const Labels& labels) {
    texts.insert(labels.texts().begin(), labels.texts().end());
    numbers.insert(labels.numbers().begin(), labels.numbers().end());
  }

  Labels text_labels() const {
    return Labels(std::vector<std::string>(texts.begin(), texts.end()));
  }
  Labels number_labels() const {
    return Labels(std::vector<double>(numbers.begin(), numbers.end()));
  }
};

void merge_over_team(std::vector<Occurring>& columns, const Team& team) {
  if (!team.has_others()) return;
  ByteWriter out;
  for (const Occurring& column : columns) {
    column.text_labels().write(out);
    column.number_labels().write(out);
  }
  for (const std::string& message : team.share(out.bytes())) {
    ByteReader in(message);
    for (Occurring& column : columns) {
      column.add(Labels::read(in));
      column.add(Labels::read(in));
    }
  }
}

// In increasing order of precedence.
constexpr double kNumbers = 0;
constexpr double kNumberLabels = 1;
constexpr double kText = 2;

std::vector<double> column_contents(const Table& table, std::span<const Index> categorical) {
  std::vector<double> contents(table.width, kNumbers);
  for (const Index j : categorical) contents.at(j) = kNumberLabels;
  for (Index p = 0; p < table.pieces(); ++p) {
    for (Index j = 0; j < table.width; ++j) {
      if (table.piece(p).text_column(j) != nullptr) contents[j] = kText;
    }
  }
  return contents;
}

// One for each column in which any piece has a missing value, and else zero.
std::vector<double> find_missing(const Table& table) {
  std::vector<double> missing(table.width);
  for (Index p = 0; p < table.pieces(); ++p) {
    const std::vector<char> own = has_missing(table.piece(p));
    for (Index j = 0; j < table.width; ++j) missing[j] = own[j] != 0 ? 1 : missing[j];
  }
  return missing;
}

std::vector<Occurring> find_labels(const Table& table, std::span<const Index> categories) {
  std::vector<Occurring> found(categories.size());
  for (Index p = 0; p < table.pieces() && !categories.empty(); ++p) {
    const Table& piece = table.piece(p);
    const Schema schema = raw_schema(piece);
    const Rows raw(piece, schema);
    for (std::size_t c = 0; c < categories.size(); ++c) {
      if (const TextColumn* text = piece.text_column(categories[c])) {
        found[c].add(*text, piece.rows);
      } else {
        found[c].add(raw, categories[c]);
      }
    }
  }
  return found;
}

}  // namespace

Schema infer_schema(const Table& table, std::vector<std::string> names,
                    std::span<const Index> categorical) {
  const Team& team = table.placement ? table.placement->team() : Team::of_one();
  std::vector<double> contents = column_contents(table, categorical);
  team.maximize(contents);
  std::vector<Index> categories;
  for (Index j = 0; j < table.width; ++j) {
    if (contents[j] != kNumbers) categories.push_back(j);
  }
  std::vector<Occurring> found = find_labels(table, categories);
  merge_over_team(found, team);
  std::vector<double> missing = find_missing(table);
  team.maximize(missing);

  const bool named = !names.empty();
  std::vector<Column> columns(table.width);
  for (Index j = 0; named && j < table.width; ++j) columns[j].name = std::move(names.at(j));
  for (Index j = 0; j < table.width; ++j) columns[j].had_missing = missing[j] != 0;
  for (std::size_t c = 0; c < categories.size(); ++c) {
    const Index j = categories[c];
    const bool is_text = contents[j] == kText;
    if (is_text && !found[c].numbers.empty()) {
      fail(Schema(columns, named).describe(j),
           " holds text in some partitions and numbers in others; give it one type");
    }
    columns[j].kind = ColumnKind::category;
    columns[j].levels = is_text ? found[c].text_labels() : found[c].number_labels();
  }
  return {std::move(columns), named};
}

}  // namespace condex
