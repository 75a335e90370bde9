#include "kernel/neighbourhoods.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernel/kmeans.hpp"
#include "kernel/knob.hpp"

namespace condex {

Neighbourhoods::Neighbourhoods(const FeatureSpace& features, const Dataset& data,
                               const WorkingResponse& response, const Metric& metric,
                               Index landmarks, Random& random, const Executor& executor) {
  const Index kMostLandmarks = knob("MB", 192);
  const Index kMostRows = knob("NB", 1536);
  batch_landmarks_ = std::min(landmarks, kMostLandmarks);
  batch_rows_ = std::min(kMostRows, data.size() * batch_landmarks_ / landmarks);
  const Index pool_rows =
      batch_rows_ < kMostRows ? data.size() : batch_rows_ * landmarks / batch_landmarks_;
  const Dataset sample = data.select(random.sample(data.size(), pool_rows));
  Outcomes outcomes;
  sample.read(sample.rows.all(), outcomes);
  pool_.points = features.points(sample.rows, metric, executor);
  pool_.responses = Matrix::Map(response(outcomes).data(), data.loss.outputs(), sample.size());
  pool_.weights = Vector::Map(outcomes.weights.data(), sample.size());
  const double size = pool_.responses.stableNorm();
  if (size > 0) pool_.responses *= std::sqrt(static_cast<double>(sample.size())) / size;
}

std::vector<Batch> Neighbourhoods::draw(Index count, const KernelParameters& parameters,
                                        Random& random, const Executor& executor) const {
  const Matrix embedded = parameters.embed(pool_.points, executor);
  const std::uint64_t seed = random.bits();
  std::vector<Batch> batches(count);
  executor.for_each(count, [&](Index number, int) {
    Random own(random_bits(seed, number));
    const Index centre = own.below(embedded.cols());
    const Vector distances = (embedded.colwise() - embedded.col(centre)).colwise().squaredNorm();
    std::vector<Index> rows(embedded.cols());
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::nth_element(rows, rows.begin() + batch_rows_ - 1, {},
                             [&](Index i) { return std::pair(distances[i], i); });
    rows.resize(batch_rows_);
    std::ranges::sort(rows);

    Batch& batch = batches[number];
    batch.points = pool_.points(Eigen::all, rows).colwise() - pool_.points.col(centre);
    batch.landmarks = batch.points(Eigen::all, kmeans_plus_plus(embedded(Eigen::all, rows),
                                                                batch_landmarks_, own, Executor()));
    batch.weights = pool_.weights(rows) / pool_.weights(rows).mean();
    batch.responses = pool_.responses(Eigen::all, rows);
    if (knob("CENTRE", 0) > 0) batch.responses.colwise() -= batch.responses.rowwise().mean().eval();
  });
  return batches;
}

}  // namespace condex
