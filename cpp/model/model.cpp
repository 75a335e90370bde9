#include "model/model.hpp"

#include <cmath>

#include "model/distribution.hpp"

namespace condex {
namespace {

Index outputs_of(const KernelExpansion& kernel) { return kernel.outputs(); }
Index outputs_of(const Forest& forest) { return forest.outputs; }
Index outputs_of(const Linear& linear) { return linear.outputs; }

void check(const Head& head, const Schema& schema, Index outputs) {
  const bool is_binary = head.task == Task::classification && head.classes.size() == 2;
  if (head.several_labels && (!is_binary || head.link == Link::softmax)) {
    fail("several labels need two classes and a score for each label");
  }
  if (head.threshold && (!is_binary || (outputs > 1 && !head.several_labels))) {
    fail("only a classifier of two classes can have a threshold");
  }
  if (const auto threshold = head.threshold) {
    if (!std::isfinite(*threshold)) fail("a threshold must be finite, not ", *threshold);
    if (head.link != Link::identity && (*threshold < 0 || *threshold > 1)) {
      fail("a threshold is a probability from 0 to 1, not ", *threshold);
    }
  }
  const bool scales = head.link == Link::identity || head.link == Link::log;
  if (schema.exposure() && (head.task != Task::regression || !scales)) {
    fail("an exposure multiplies the mean, so it needs a regression with the log or identity link");
  }
}

// An initializer list would copy the term.
std::vector<Term> list_of(Term term) {
  std::vector<Term> terms;
  terms.push_back(std::move(term));
  return terms;
}

}  // namespace

Model::Model(Schema schema, Head head, std::vector<double> intercept, std::vector<Term> terms)
    : schema_(std::move(schema)),
      head_(std::move(head)),
      intercept_(std::move(intercept)),
      shared_(std::make_shared<Shared>(std::move(terms))) {
  check(head_, schema_, outputs());
  for (const Term& term : shared_->terms) {
    if (std::visit([](const auto& kind) { return outputs_of(kind); }, term) != outputs()) {
      fail("a term and the intercept differ in their outputs");
    }
  }
}

Model::Model(Schema schema, Head head, std::vector<double> intercept, Term term)
    : Model(std::move(schema), std::move(head), std::move(intercept), list_of(std::move(term))) {}

Model Model::with_distribution(std::shared_ptr<const Distribution> distribution) const {
  if (head_.task != Task::regression || outputs() != 1 || !distribution->suits(schema_)) {
    fail("the distribution does not belong to this model");
  }
  Model extended = *this;
  extended.distribution_ = std::move(distribution);
  return extended;
}

Model Model::with_head(Head head) const {
  check(head, schema_, outputs());
  if (head.task != head_.task || head.classes.size() != head_.classes.size() ||
      head.several_labels != head_.several_labels) {
    fail("the head does not suit this model's outputs");
  }
  Model changed = *this;
  changed.head_ = std::move(head);
  return changed;
}

Model Model::with_strict() const {
  Model strict = *this;
  strict.schema_ = schema_.with_strict();
  return strict;
}

Index Model::width(Output output) const {
  const bool classifies = head_.task == Task::classification;
  if (output != Output::probabilities) {
    return output == Output::prediction && classifies && !head_.several_labels ? 1 : outputs();
  }
  if (!classifies || head_.link == Link::identity) {
    fail("this model gives no probabilities; only a classifier with loss='log_loss' does");
  }
  return head_.several_labels ? outputs() : head_.classes.size();
}

}  // namespace condex
