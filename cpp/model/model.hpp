// A fitted model: raw row → schema → intercept + offset + sum of terms → head.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "base/errors.hpp"
#include "base/memo.hpp"
#include "model/forest.hpp"
#include "model/kernel_expansion.hpp"
#include "model/linear.hpp"
#include "objective/link.hpp"

namespace condex {

enum class Task : std::uint8_t { regression, classification, transform };

// How scores become predictions.
struct Head {
  Task task = Task::regression;
  Link link = Link::identity;
  Labels classes{};
  // A single output was fitted as an n × 1 array, and is predicted as one.
  bool column_shaped = false;
  // The model was fitted with an offset, so a prediction without one is a mistake.
  bool needs_offset = false;
  // Each output is a choice of its own between the two classes.
  bool several_labels = false;
  // The second of two classes is chosen from this probability on, or from this score if there are
  // no probabilities. Without one, it is chosen if the score is positive.
  std::optional<double> threshold{};
};

enum class Output : std::uint8_t {
  scores,         // outputs() raw scores
  prediction,     // outputs() means for regression, or a class code, or one for each label
  probabilities,  // One for each class or label.
  unit_scores,    // The scores at an exposure of one, which is what learners fit.
};

// One summand of a model's scores. Whatever takes any term visits it with an overload for each
// kind, so a new kind does not compile until it is combined, written, served and explained.
using Term = std::variant<KernelExpansion, Forest, Linear>;

class Distribution;

// Immutable and safe to share among threads. Copies share their terms.
class Model {
 public:
  // Throws InputError if the parts disagree.
  Model(Schema schema, Head head, std::vector<double> intercept, std::vector<Term> terms);
  Model(Schema schema, Head head, std::vector<double> intercept, Term term);

  const Schema& schema() const { return schema_; }
  const Head& head() const { return head_; }
  std::span<const double> intercept() const { return intercept_; }
  std::span<const Term> terms() const { return shared_->terms; }
  Index outputs() const { return std::ssize(intercept_); }

  // How y varies about the prediction, or null if the model does not know.
  const Distribution* distribution() const { return distribution_.get(); }
  // Throws InputError unless this is a regression with one output, on the distribution's columns.
  Model with_distribution(std::shared_ptr<const Distribution> distribution) const;

  // These share the terms.
  Model with_head(Head head) const;
  Model with_strict() const;

  // Values for each row. Throws InputError if the model cannot give that output.
  Index width(Output output) const;

  // Throws InputError unless the model has one term, of this kind.
  template <class Kind>
  const Kind& only_term() const {
    const Kind* term = terms().size() == 1 ? std::get_if<Kind>(terms().data()) : nullptr;
    if (term == nullptr) fail("this model is not one term of the kind that is needed");
    return *term;
  }

  // Room for what is compiled from the terms, which copies of the model share too.
  const Memo& compiled() const { return shared_->compiled; }

 private:
  struct Shared {
    explicit Shared(std::vector<Term> list) : terms(std::move(list)) {}

    std::vector<Term> terms;
    Memo compiled;
  };

  Schema schema_;
  Head head_;
  std::vector<double> intercept_;
  std::shared_ptr<const Shared> shared_;
  std::shared_ptr<const Distribution> distribution_;
};

}  // namespace condex
