// Tables, schemas and datasets. Views keep the Python objects that they point into alive.

#include <algorithm>
#include <cstdint>
#include <string>

#include "bindings/bindings.hpp"
#include "data/dataset.hpp"

namespace condex::bindings {
namespace {

using OptionalArray = std::optional<Array<double>>;

Numbers numbers_of(const py::array& array) {
  const bool aligned = (array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) != 0;
  if (aligned && py::isinstance<py::array_t<float>>(array)) {
    return {array.data(), Precision::float32};
  }
  if (aligned && py::isinstance<py::array_t<double>>(array)) {
    return {array.data(), Precision::float64};
  }
  throw py::type_error("expected an aligned float32 or float64 array");
}

Index stride_of(const py::array& array, Index axis) {
  return array.strides(axis) / array.itemsize();
}

Table dense_table(const py::array& array) {
  return {array.shape(0), array.shape(1),
          DenseMatrix{numbers_of(array), stride_of(array, 0), stride_of(array, 1)}};
}

// Whether the columns rise within each row. Counting falls over all entries, and then taking off
// those between rows, uses vector instructions however short the rows are.
bool is_canonical(const SparseMatrix& matrix) {
  constexpr Index kBlock = 1 << 20;
  const auto& starts = matrix.row_starts;
  const std::int32_t* columns = matrix.columns.data();
  const auto falls = [&](Index at) { return columns[at] <= columns[at - 1] ? 1 : 0; };
  Index total = 0;
  for (Index first = starts.front() + 1; first < starts.back(); first += kBlock) {
    const Index end = std::min<Index>(first + kBlock, starts.back());
    int count = 0;
    for (Index at = first; at < end; ++at) count += falls(at);
    total += count;
  }
  for (Index i = 1; i + 1 < std::ssize(starts); ++i) {
    if (starts[i - 1] < starts[i] && starts[i] < starts.back()) total -= falls(starts[i]);
  }
  return total == 0;
}

// None unless the matrix is canonical.
std::optional<Table> sparse_table(const py::array& values, const Array<std::int32_t>& columns,
                                  const Array<std::int64_t>& row_starts, std::int32_t width) {
  const SparseMatrix matrix{numbers_of(values), view(row_starts), view(columns)};
  const auto& starts = matrix.row_starts;
  int outside = 0;
  for (const std::int32_t j : matrix.columns) outside |= (j < 0) | (j >= width);
  const bool sound = outside == 0 && !starts.empty() && starts.front() >= 0 &&
                     std::ranges::is_sorted(starts) &&
                     starts.back() <= std::min(values.size(), columns.size());
  if (!sound) fail("the sparse matrix's indices are out of range");
  if (!is_canonical(matrix)) return std::nullopt;
  return Table{std::ssize(starts) - 1, width, matrix};
}

// Each column is an array of numbers, or a tuple of int32 positions and their dictionary.
Table frame_table(const py::list& columns, Index rows) {
  Frame frame;
  frame.reserve(columns.size());
  for (const py::handle column : columns) {
    const bool is_text = py::isinstance<py::tuple>(column);
    const py::object values = is_text ? column[py::int_(0)] : column.cast<py::object>();
    const auto array = values.cast<py::array>();
    if (array.ndim() != 1 || array.shape(0) != rows) fail("the columns differ in length");
    if (!is_text) {
      frame.emplace_back(NumberColumn{numbers_of(array), stride_of(array, 0)});
    } else if (py::isinstance<Array<std::int32_t>>(array)) {
      frame.emplace_back(TextColumn{static_cast<const std::int32_t*>(array.data()),
                                    column[py::int_(1)].cast<std::vector<std::string>>()});
    } else {
      throw py::type_error("expected contiguous int32 positions");
    }
  }
  const Index width = std::ssize(frame);
  return {rows, width, std::move(frame)};
}

void require_size(std::span<const double> values, Index expected, std::string_view name) {
  if (std::ssize(values) == expected) return;
  fail(name, " has ", values.size(), " values, where ", expected, " are needed");
}

Dataset make_dataset(const Table& table, const Schema& schema, const Objective& loss,
                     const Array<double>& targets, const OptionalArray& weights,
                     const OptionalArray& offsets, const StatisticFolds* folds) {
  // Until the rows are divided, they are all in one fold.
  static const StatisticFolds kUndivided{{0}, false};
  const Dataset data{Rows(table, schema), loss,          view(targets),
                     view(weights),       view(offsets), folds != nullptr ? folds : &kUndivided};
  require_size(data.targets, table.rows * loss.targets_per_row(), "y");
  if (weights) require_size(data.weights, table.rows, "sample_weight");
  if (offsets) require_size(data.offsets, table.rows * loss.outputs(), "offset");
  loss.check_targets(data.targets);
  return data;
}

Array<Index> for_each_row(const Rows& rows, Index (Rows::*method)(Index) const) {
  Array<Index> values(rows.size());
  for (Index i = 0; i < rows.size(); ++i) values.mutable_data()[i] = (rows.*method)(i);
  return values;
}

// The targets less the offsets.
Array<double> residuals_of(const Dataset& data) {
  if (data.loss.outputs() != 1) fail("expected one output");
  Array<double> values(data.size());
  for (Index i = 0; i < data.size(); ++i) values.mutable_data()[i] = data.residual(i, 0);
  return values;
}

StatisticFolds make_folds(const Array<std::uint8_t>& folds, bool by_group) {
  if (folds.size() == 0 || std::ranges::max(view(folds)) >= StatisticFolds::kCount) {
    fail("folds are numbered from 0 to ", StatisticFolds::kCount - 1);
  }
  return {{view(folds).begin(), view(folds).end()}, by_group};
}

void bind_labels(py::module_& module) {
  py::class_<Labels>(module, "Labels")
      .def_static("of_texts",
                  [](std::vector<std::string> texts) { return Labels(std::move(texts)); })
      .def_static("of_numbers",
                  [](std::vector<double> numbers, char dtype_kind) {
                    const LabelType type = dtype_kind == 'b'   ? LabelType::boolean
                                           : dtype_kind == 'f' ? LabelType::real
                                                               : LabelType::integer;
                    return Labels(std::move(numbers), type);
                  })
      .def_static("ordered_texts", py::overload_cast<std::vector<std::string>>(Labels::in_order))
      .def_static("ordered_numbers", py::overload_cast<std::vector<double>>(Labels::in_order))
      .def_property_readonly("is_text", &Labels::is_text)
      .def("__len__", &Labels::size)
      .def("match", &Labels::match, "text"_a)
      .def("tolist", [](const Labels& labels) {
        py::list items;
        for (const std::string& text : labels.texts()) items.append(text);
        for (const double number : labels.numbers()) {
          const py::float_ real(number);
          if (labels.type() == LabelType::boolean) {
            items.append(number != 0);
          } else if (labels.type() == LabelType::integer) {
            items.append(py::int_(real));
          } else {
            items.append(real);
          }
        }
        return items;
      });
}

void bind_table(py::module_& module) {
  py::class_<Table>(module, "Table")
      .def_static("dense", dense_table, "array"_a, py::keep_alive<0, 1>())
      .def_static("sparse", sparse_table, "values"_a, "columns"_a.noconvert(),
                  "row_starts"_a.noconvert(), "width"_a, py::keep_alive<0, 1>(),
                  py::keep_alive<0, 2>(), py::keep_alive<0, 3>())
      .def_static("frame", frame_table, "columns"_a, "rows"_a, py::keep_alive<0, 1>())
      .def_readonly("rows", &Table::rows)
      .def_readonly("width", &Table::width)
      .def_property_readonly("total_rows", [](const Table& table) {
        return table.placement ? table.placement->total() : table.rows;
      });
}

void bind_dataset(py::module_& module) {
  py::class_<StatisticFolds>(module, "StatisticFolds")
      .def(py::init(&make_folds), "folds"_a, "by_group"_a)
      .attr("count") = StatisticFolds::kCount;

  py::class_<Dataset>(module, "Dataset")
      .def(py::init(&make_dataset), "table"_a, "schema"_a, "loss"_a, "targets"_a.noconvert(),
           "weights"_a.noconvert(), "offsets"_a.noconvert(), "folds"_a = nullptr,
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 5>(),
           py::keep_alive<1, 6>(), py::keep_alive<1, 7>(), py::keep_alive<1, 8>())
      .def("__len__", &Dataset::total)
      .def_readonly("loss", &Dataset::loss)
      .def("residuals", residuals_of)
      .def_property_readonly("width", [](const Dataset& data) { return data.rows.width(); })
      .def("sample", py::overload_cast<Index>(&Dataset::sample, py::const_), "count"_a,
           py::keep_alive<0, 1>())
      .def("identities",
           [](const Dataset& data) { return for_each_row(data.rows, &Rows::identity); })
      .def("positions",
           [](const Dataset& data) { return for_each_row(data.rows, &Rows::position); })
      .def(
          "select",
          [](const Dataset& data, const Array<Index>& indices) {
            return data.select({view(indices).begin(), view(indices).end()});
          },
          "indices"_a, py::keep_alive<0, 1>());
}

}  // namespace

void bind_data(py::module_& module) {
  bind_labels(module);
  bind_table(module);
  bind_schema(module);
  bind_dataset(module);
}

}  // namespace condex::bindings
