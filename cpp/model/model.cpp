#include "model/model.hpp"

#include "model/distribution.hpp"

namespace condex {
namespace {

Index outputs_of(const KernelExpansion& kernel) { return kernel.outputs(); }
Index outputs_of(const Forest& forest) { return forest.outputs; }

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
  for (const Term& term : shared_->terms) {
    if (std::visit([](const auto& kind) { return outputs_of(kind); }, term) != outputs()) {
      fail("a term and the intercept differ in their outputs");
    }
  }
}

Model::Model(Schema schema, Head head, std::vector<double> intercept, Term term)
    : Model(std::move(schema), std::move(head), std::move(intercept), list_of(std::move(term))) {}

Model Model::with_distribution(std::shared_ptr<const Distribution> distribution) const {
  if (head_.task != Task::regression || outputs() != 1 ||
      distribution->width() != schema_.width() + 1) {
    fail("the distribution does not belong to this model");
  }
  Model extended = *this;
  extended.distribution_ = std::move(distribution);
  return extended;
}

Index Model::width(Output output) const {
  const bool classifies = head_.task == Task::classification;
  if (output != Output::probabilities) {
    return output == Output::prediction && classifies ? 1 : outputs();
  }
  if (!classifies || head_.link == Link::identity) {
    fail("this model gives no probabilities; only a classifier with loss='log_loss' does");
  }
  return head_.classes.size();
}

}  // namespace condex
