// A kernel expansion: Σⱼ βⱼ k(point(row), zⱼ).
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "data/encoder.hpp"
#include "model/metric.hpp"
#include "model/packed.hpp"
#include "model/term.hpp"

namespace condex {

struct KernelExpansion {
  Encoder encoder;
  Metric metric;
  KernelShape shape;
  // The precision in which the kernel is evaluated. Sums are always float64.
  Precision precision;
  std::vector<double> landmarks;     // metric.dims() coordinates for each landmark
  std::vector<double> coefficients;  // One for each landmark, output after output.

  Index size() const { return std::ssize(landmarks) / metric.dims(); }
  Index outputs() const { return std::ssize(coefficients) / size(); }
};

class KernelTerm final : public Term {
 public:
  explicit KernelTerm(KernelExpansion expansion);

  const KernelExpansion& expansion() const { return expansion_; }

  TermKind kind() const override { return TermKind::kernel; }
  Index outputs() const override { return outputs_; }
  double nanoseconds_per_row() const override;
  void add_block(const Rows& rows, Range block, double* scores) const override;
  void add_row(const double* row, double* scores, Scratch& scratch) const override;
  std::shared_ptr<const Term> scaled(double factor) const override;

  void write(ByteWriter& out) const override;
  static std::shared_ptr<const Term> read(ByteReader& in, const Schema& schema, Index outputs);

 private:
  template <class T>
  struct Packed {
    explicit Packed(const KernelExpansion& expansion);

    PackedLandmarks<T> landmarks;
    PackedCoefficients<T> coefficients;
  };
  using AnyPacked = std::variant<Packed<float>, Packed<double>>;

  // `read(tile, buffer)` returns the coded rows of a tile, which it may put in `buffer`.
  template <class T, class Reader>
  void add(const Packed<T>& packed, Range block, const Reader& read, double* scores,
           Scratch& scratch) const;

  KernelExpansion expansion_;
  Index outputs_;
  AnyPacked packed_;
};

}  // namespace condex
