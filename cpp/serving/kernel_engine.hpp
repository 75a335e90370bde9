// Evaluates a kernel expansion, one tile of rows at a time.
#pragma once

#include <span>
#include <type_traits>
#include <variant>

#include "serving/engine.hpp"
#include "serving/packed.hpp"

namespace condex {

class KernelEngine final : public Engine {
 public:
  explicit KernelEngine(const KernelExpansion& expansion);

  double nanoseconds_per_row() const override;
  void add_block(const Rows& rows, Range block, double* scores) const override;
  void add_row(const double* row, double* scores, Scratch& scratch) const override;

  // Writes the term plus an intercept, which may be empty, for each row of the block. A feature map
  // in the precision of `Out` needs no buffer between.
  template <class Out>
  void write_block(const Rows& rows, Range block, std::span<const double> intercept,
                   Out* out) const;
  // A number of rows that suits write_block, and takes a small part of a second.
  Index block_rows() const;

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

  const KernelExpansion& expansion_;
  Index outputs_;
  AnyPacked packed_;
};

void add_engines(const KernelExpansion& expansion, Engines& engines);

}  // namespace condex
