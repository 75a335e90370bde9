// Codes one row of Python values, by the rules and with the errors of a batch.
//
// Float arrays, and lists, tuples and dicts of numbers, text, dates, durations and None, are read
// here. Anything else is handed to condex._input.rows.RowReader, which turns it into those.
#pragma once

#include <vector>

#include "bindings/bindings.hpp"
#include "data/checks.hpp"
#include "data/schema.hpp"

namespace condex::bindings {

class RowReader {
 public:
  // The schema must outlive it.
  RowReader(const Schema& schema, py::object fallback);

  void read(py::handle row, double* coded) const;
  void read_offsets(py::handle offset, Index outputs, double* out) const;

 private:
  // These return false if the row needs the fallback.
  bool read_array(const py::array& row, double* coded) const;
  bool read_dict(py::handle row, double* coded) const;
  void read_sequence(py::handle row, double* coded) const;

  void require_width(Index width) const;
  double code(Index column, py::handle value) const;
  double code_number(Index column, double number) const;
  double code_special(Index column, double number) const;
  double code_time(Index column, double seconds, Form form) const;
  double code_text(Index column, py::handle text) const;
  double code_other(Index column, py::handle value) const;

  const Schema* schema_;
  py::object fallback_;
  std::vector<py::str> names_;  // Empty if the schema has none.
  // The columns in which a number is not simply itself, and for each column whether it is one.
  std::vector<Index> special_;
  std::vector<char> is_special_;
  py::object ndarray_;
  py::object numpy_number_;
  py::object numpy_complex_;
};

}  // namespace condex::bindings
