// The C API. It checks every argument that can be checked, and lets no exception out.

#include "bindings/c/condex.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bindings/c/arguments.hpp"
#include "data/checks.hpp"
#include "io/file.hpp"
#include "io/format.hpp"
#include "serving/predict.hpp"

namespace condex {
namespace {

static_assert(static_cast<int>(Output::scores) == CONDEX_SCORES &&
              static_cast<int>(Output::prediction) == CONDEX_PREDICTION &&
              static_cast<int>(Output::probabilities) == CONDEX_PROBABILITIES);
static_assert(static_cast<int>(ColumnKind::number) == CONDEX_NUMBER &&
              static_cast<int>(ColumnKind::category) == CONDEX_CATEGORY &&
              static_cast<int>(ColumnKind::ordered) == CONDEX_ORDERED &&
              static_cast<int>(ColumnKind::date) == CONDEX_DATE &&
              static_cast<int>(ColumnKind::duration) == CONDEX_DURATION);

// A fixed buffer, so that reporting a failure cannot fail.
thread_local std::array<char, 1024> last_message{};

Index checked_position(std::size_t position, Index count, const char* what) {
  if (std::cmp_greater_equal(position, count)) {
    fail("there is no ", what, " ", position, "; there are ", count);
  }
  return static_cast<Index>(position);
}

const Column& input_of(const Model& model, std::size_t input) {
  return model.schema()[checked_position(input, model.schema().width(), "input")];
}

Output output_of(int output) {
  if (output < CONDEX_SCORES || output > CONDEX_PROBABILITIES) fail("unknown output ", output);
  return static_cast<Output>(output);
}

condex_label label_of(const Labels& labels, std::size_t position, const char* what) {
  const Index at = checked_position(position, labels.size(), what);
  if (!labels.is_text()) return {nullptr, 0, labels.numbers()[at]};
  return {labels.texts()[at].c_str(), labels.texts()[at].size(), static_cast<double>(at)};
}

Model from_file(const char* path) {
  const std::string_view utf8 = required(path, "path");
  return load(std::u8string(utf8.begin(), utf8.end()));
}

template <class Reader>
condex_status create(condex_model** model, const Reader& read) {
  return guarded([&] {
    *required(model, "model") = nullptr;
    Model loaded = read();
    prepare(loaded);
    std::vector<Index> checked = checked_columns(loaded.schema());
    *model = new condex_model{std::move(loaded), std::move(checked)};
  });
}

Model from_memory(const void* bytes, std::size_t size) {
  if (size > 0) required(bytes, "bytes");
  return deserialize({static_cast<const char*>(bytes), size});
}

condex_status predict_rows(const condex_model* handle, Numbers rows, std::size_t count,
                           std::size_t inputs, const double* offsets, int output, double* out,
                           std::size_t out_size, int threads) {
  return guarded([&] {
    const Model& model = unwrap(handle);
    require_sizes(model, count, inputs, model.width(output_of(output)), out_size);
    with_rows(*handle, rows, count, threads, [&](const Rows& given, const Executor& executor) {
      predict(model, given, offsets, output_of(output), required(out, "out"), executor);
    });
  });
}

}  // namespace

condex_status report(condex_status status, std::string_view message) noexcept {
  std::size_t size = message.copy(last_message.data(), last_message.size() - 1);
  // A long message is cut between characters, whose later bytes in UTF-8 start with the bits 10.
  while (size > 0 && size < message.size() && (message[size] & 0xC0) == 0x80) --size;
  last_message[size] = '\0';
  return status;
}

void require_sizes(const Model& model, std::size_t count, std::size_t inputs, std::size_t width,
                   std::size_t out_size) {
  if (std::cmp_not_equal(inputs, model.schema().width())) {
    fail("a row has ", inputs, " inputs, but the model is expecting ", model.schema().width());
  }
  if (width > 0 && out_size / width < count) {
    fail("out has room for ", out_size, " values, but each of ", count, " row(s) gives ", width);
  }
}

Table checked_table(const condex_model& handle, Numbers rows, std::size_t count) {
  required(rows.data, "rows");
  const Schema& schema = handle.model.schema();
  Table table{static_cast<Index>(count), schema.width(), DenseMatrix{rows, schema.width(), 1}};
  if (!handle.checked.empty()) check_table(table, schema);
  return table;
}

}  // namespace condex

using namespace condex;

const char* condex_error_message() { return last_message.data(); }

condex_status condex_load(const char* path, condex_model** model) {
  return create(model, [&] { return from_file(path); });
}

condex_status condex_load_memory(const void* bytes, size_t size, condex_model** model) {
  return create(model, [&] { return from_memory(bytes, size); });
}

condex_status condex_load_strict(const char* path, condex_model** model) {
  return create(model, [&] { return from_file(path).with_strict(); });
}

condex_status condex_load_memory_strict(const void* bytes, size_t size, condex_model** model) {
  return create(model, [&] { return from_memory(bytes, size).with_strict(); });
}

void condex_free(condex_model* model) { delete model; }

condex_status condex_describe(const condex_model* model, condex_model_info* info) {
  return guarded([&] {
    const Model& described = unwrap(model);
    *required(info, "info") = {.inputs = described.schema().columns().size(),
                               .scores = described.intercept().size(),
                               .classes = static_cast<size_t>(described.head().classes.size()),
                               .needs_offset = int{described.head().needs_offset}};
  });
}

condex_status condex_describe_input(const condex_model* model, size_t input,
                                    condex_input_info* info) {
  return guarded([&] {
    const Column& column = input_of(unwrap(model), input);
    *required(info, "info") = {
        .name = unwrap(model).schema().named() ? column.name.c_str() : nullptr,
        .is_category = int{column.has_labels()},
        .is_text = int{column.levels.is_text()},
        .levels = static_cast<size_t>(column.levels.size())};
  });
}

condex_status condex_input_kind(const condex_model* model, size_t input, condex_kind* kind) {
  return guarded([&] {
    *required(kind, "kind") = static_cast<condex_kind>(input_of(unwrap(model), input).kind);
  });
}

condex_status condex_describe_level(const condex_model* model, size_t input, size_t level,
                                    condex_label* label) {
  return guarded([&] {
    *required(label, "label") = label_of(input_of(unwrap(model), input).levels, level, "level");
  });
}

condex_status condex_describe_class(const condex_model* model, size_t position,
                                    condex_label* label) {
  return guarded([&] {
    *required(label, "label") = label_of(unwrap(model).head().classes, position, "class");
  });
}

condex_status condex_output_size(const condex_model* model, int output, size_t* size) {
  return guarded([&] { *required(size, "size") = unwrap(model).width(output_of(output)); });
}

condex_status condex_code_text(const condex_model* model, size_t input, const char* text,
                               size_t size, double* code) {
  return guarded([&] {
    const Schema& schema = unwrap(model).schema();
    *required(code, "code") = code_checked_text(
        schema, checked_position(input, schema.width(), "input"), {required(text, "text"), size});
  });
}

condex_status condex_predict_one(const condex_model* model, const double* row, size_t inputs,
                                 const double* offsets, int output, double* out, size_t out_size) {
  return guarded([&] {
    const Model& served = unwrap(model);
    require_sizes(served, 1, inputs, served.width(output_of(output)), out_size);
    Scratch scratch;
    auto* coded = scratch.take<double>(served.schema().width());
    std::copy_n(required(row, "row"), inputs, coded);
    for (const Index j : model->checked) check_number(served.schema(), j, coded[j]);
    served.schema().code_row(coded);
    predict_row(served, coded, offsets, output_of(output), required(out, "out"), scratch);
  });
}

condex_status condex_predict(const condex_model* model, const double* rows, size_t count,
                             size_t inputs, const double* offsets, int output, double* out,
                             size_t out_size, int threads) {
  return predict_rows(model, {rows, Precision::float64}, count, inputs, offsets, output, out,
                      out_size, threads);
}

condex_status condex_predict_float(const condex_model* model, const float* rows, size_t count,
                                   size_t inputs, const double* offsets, int output, double* out,
                                   size_t out_size, int threads) {
  return predict_rows(model, {rows, Precision::float32}, count, inputs, offsets, output, out,
                      out_size, threads);
}
