// A fitted model: raw row → schema → intercept + offset + sum of terms → head.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/executor.hpp"
#include "data/rows.hpp"
#include "model/term.hpp"
#include "objective/link.hpp"

namespace condex {

enum class Task : std::uint8_t { regression, classification, transform, last = transform };

// How scores become predictions.
struct Head {
  Task task = Task::regression;
  Link link = Link::identity;
  Labels classes{};
  // A single output was fitted as an n × 1 array, and is predicted as one.
  bool column_shaped = false;
  // The model was fitted with an offset, so a prediction without one is a mistake.
  bool needs_offset = false;
};

enum class Output : std::uint8_t {
  scores,         // outputs() raw scores
  prediction,     // outputs() means for regression, or one class code
  probabilities,  // One for each class.
};

class Distribution;

// Immutable and safe to share among threads.
class Model {
 public:
  using Terms = std::vector<std::shared_ptr<const Term>>;

  Model(Schema schema, Head head, std::vector<double> intercept, Terms terms);

  const Schema& schema() const { return schema_; }
  const Head& head() const { return head_; }
  std::span<const double> intercept() const { return intercept_; }
  const Terms& terms() const { return terms_; }
  Index outputs() const { return std::ssize(intercept_); }

  // How y varies about the prediction, or null if the model does not know.
  const Distribution* distribution() const { return distribution_.get(); }
  // Throws InputError unless this is a regression with one output, on the distribution's columns.
  Model with_distribution(std::shared_ptr<const Distribution> distribution) const;

  // Values for each row. Throws InputError if the model cannot give that output.
  Index width(Output output) const;

  // `offsets` has outputs() values a row, or is null. `out` gets width(output) values a row.
  void predict(const Rows& rows, const double* offsets, Output output, double* out,
               const Executor& executor) const;
  // The same for one coded row, on the calling thread and with no memory but `scratch`.
  void predict_row(const double* row, const double* offset, Output output, double* out,
                   Scratch& scratch) const;

 private:
  void start_scores(const double* offsets, Index rows, double* scores) const;
  void apply_head(double* scores, Index rows, Output output, double* out) const;

  Schema schema_;
  Head head_;
  std::vector<double> intercept_;
  Terms terms_;
  std::shared_ptr<const Distribution> distribution_;
};

}  // namespace condex
