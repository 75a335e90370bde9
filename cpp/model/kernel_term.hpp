// A kernel expansion: Σⱼ βⱼ k(point(row), zⱼ).
#pragma once

#include <memory>
#include <span>
#include <type_traits>
#include <variant>
#include <vector>

#include "data/encoder.hpp"
#include "model/mahalanobis.hpp"
#include "model/term.hpp"
#include "serving/packed.hpp"

namespace condex {

struct KernelExpansion {
  Encoder encoder;
  Mahalanobis metric;
  KernelShape shape;
  // The precision in which the kernel is evaluated. Sums are float64, except in a feature map.
  Precision precision;
  std::vector<double> landmarks;     // metric.dims() coordinates for each landmark
  std::vector<double> coefficients;  // One for each landmark, output after output.
  Polynomial polynomial{};           // For that shape alone.
  // The landmarks' positions in the training table, if they are rows of it. It is not saved.
  std::vector<Index> landmark_rows{};

  KernelFunction function() const { return {shape, polynomial}; }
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

  // Writes the term plus an intercept, which may be empty, for each row of the block. A feature map
  // in the precision of `Out` needs no buffer between.
  template <class Out>
  void write_block(const Rows& rows, Range block, std::span<const double> intercept,
                   Out* out) const;
  // A number of rows that suits write_block, and takes a small part of a second.
  Index block_rows() const;

  void write(ByteWriter& out) const override;
  static std::shared_ptr<const Term> read(ByteReader& in, const Schema& schema, Index outputs);

 private:
  template <class T, bool kTriangular>
  struct Packed {
    using Value = T;
    using Product = std::conditional_t<kTriangular, T, double>;

    explicit Packed(const KernelExpansion& expansion);
    Index tile_points() const {
      return kTriangular ? PackedTriangle<T>::kTilePoints : landmarks.tile_points();
    }

    PackedLandmarks<T> landmarks;
    std::conditional_t<kTriangular, PackedTriangle<T>, PackedCoefficients<T>> coefficients;
  };
  using AnyPacked = std::variant<Packed<float, false>, Packed<double, false>, Packed<float, true>,
                                 Packed<double, true>>;

  static AnyPacked pack(const KernelExpansion& expansion);
  // Calls `use(kernel)` for each tile of the block. `read(tile, buffer)` returns the coded rows of
  // a tile, which it may put in `buffer`.
  template <class P, class Reader, class Use>
  void for_tiles(const P& packed, Range block, const Reader& read, Scratch& scratch,
                 const Use& use) const;
  template <class P, class Reader>
  void add(const P& packed, Range block, const Reader& read, double* scores,
           Scratch& scratch) const;

  KernelExpansion expansion_;
  Index outputs_;
  AnyPacked packed_;
};

}  // namespace condex
