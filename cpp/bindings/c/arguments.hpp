// What the C functions share: the handle, checks of arguments, and turning exceptions into
// statuses.
#pragma once

#include <new>
#include <string_view>
#include <vector>

#include "base/executor.hpp"
#include "bindings/c/condex.h"
#include "data/rows.hpp"
#include "io/file.hpp"
#include "model/model.hpp"

struct condex_model {  // NOLINT(readability-identifier-naming): the C name.
  condex::Model model;
  // The inputs in which a number can be refused.
  std::vector<condex::Index> checked;
};

namespace condex {

// Keeps the message for condex_error_message, and returns the status.
condex_status report(condex_status status, std::string_view message) noexcept;

template <class Action>
condex_status guarded(const Action& action) noexcept {
  try {
    action();
    return CONDEX_OK;
  } catch (const InputError& error) {
    return report(CONDEX_ERROR_INPUT, error.what());
  } catch (const FormatError& error) {
    return report(CONDEX_ERROR_FORMAT, error.what());
  } catch (const FileError& error) {
    return report(CONDEX_ERROR_FILE, error.what());
  } catch (const std::bad_alloc&) {
    return report(CONDEX_ERROR_MEMORY, "there is not enough memory");
  } catch (const std::exception& error) {
    return report(CONDEX_ERROR_INTERNAL, error.what());
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(name, " is NULL");
  return pointer;
}

inline const Model& unwrap(const condex_model* model) { return required(model, "model")->model; }

// Throws InputError unless rows have the model's inputs, and there is room for `width` values each.
void require_sizes(const Model& model, std::size_t count, std::size_t inputs, std::size_t width,
                   std::size_t out_size);
// Throws InputError for a value that the model refuses.
Table checked_table(const condex_model& handle, Numbers rows, std::size_t count);

// Calls `action(rows, executor)`, unless there are no rows.
void with_rows(const condex_model& handle, Numbers rows, std::size_t count, int threads,
               const auto& action) {
  if (count == 0) return;
  const Table table = checked_table(handle, rows, count);
  action(Rows(table, handle.model.schema()), Executor(threads == 0 ? 1 : threads));
}

}  // namespace condex
