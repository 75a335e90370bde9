// The C functions for a model's distribution.

#include "serving/distribution.hpp"

#include <span>

#include "bindings/c/arguments.hpp"

namespace condex {
namespace {

// Runs `ask`, which writes `width` values for each row.
condex_status ask_about(const condex_model* handle, const double* rows, std::size_t count,
                        std::size_t inputs, const double* offsets, std::size_t width, double* out,
                        std::size_t out_size, int threads, const auto& ask) {
  return guarded([&] {
    const Model& model = unwrap(handle);
    require_sizes(model, count, inputs, width, out_size);
    with_rows(*handle, {rows, Precision::float64}, count, threads,
              [&](const Rows& given, const Executor& executor) {
                required(out, "out");
                ask(Asked{model, given, offsets, executor});
              });
  });
}

}  // namespace
}  // namespace condex

using namespace condex;

condex_status condex_quantiles(const condex_model* model, const double* rows, size_t count,
                               size_t inputs, const double* offsets, const double* levels,
                               size_t level_count, double* out, size_t out_size, int threads) {
  return ask_about(model, rows, count, inputs, offsets, level_count, out, out_size, threads,
                   [&](const Asked& asked) {
                     const std::span given(required(levels, "levels"), level_count);
                     quantiles(asked, {given, std::ssize(given)}, out);
                   });
}

condex_status condex_intervals(const condex_model* model, const double* rows, size_t count,
                               size_t inputs, const double* offsets, double coverage, double* out,
                               size_t out_size, int threads) {
  return ask_about(model, rows, count, inputs, offsets, 2, out, out_size, threads,
                   [&](const Asked& asked) { intervals(asked, coverage, out); });
}
