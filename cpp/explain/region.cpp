#include "explain/region.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <vector>

namespace condex {
namespace {

constexpr Index kMaxSearchedRows = 4096;
constexpr Index kMinRows = 40;
constexpr Index kMaxBoxes = 64;
// One row in this many builds no box, and shows how far from them an ordinary row can be.
constexpr Index kHeldOut = 4;
constexpr double kOrdinary = 0.99;
// The boxes' corners reach into a hole, and the slopes were measured on lines that cross it where
// the model is flat. Both understate the error.
constexpr double kSteeper = 2.5;

using Point = std::array<double, Region::kMaxColumns>;

struct Box {
  explicit Box(std::span<Point> members) : points(members), low(members[0]), high(members[0]) {
    for (const Point& point : points) {
      for (Index j = 0; j < Region::kMaxColumns; ++j) {
        low[j] = std::min(low[j], point[j]);
        high[j] = std::max(high[j], point[j]);
      }
    }
    for (Index j = 1; j < Region::kMaxColumns; ++j) {
      if (high[j] - low[j] > length()) longest = j;
    }
  }

  double length() const { return high[longest] - low[longest]; }

  std::span<Point> points;
  Point low;
  Point high;
  Index longest = 0;
};

// Halves the longest box until there are enough. Each is as small as its points allow.
std::vector<Box> boxes_around(std::span<Point> points) {
  std::vector<Box> boxes{Box(points)};
  while (std::ssize(boxes) < kMaxBoxes) {
    Box& box = *std::ranges::max_element(boxes, {}, &Box::length);
    const double middle = box.low[box.longest] + box.length() / 2;
    const auto is_low = [&](const Point& point) { return point[box.longest] <= middle; };
    const std::span<Point> upper(std::ranges::partition(box.points, is_low));
    if (upper.empty()) break;
    box = Box(box.points.first(box.points.size() - upper.size()));
    boxes.emplace_back(upper);
  }
  return boxes;
}

// The columns with the largest effects, each scaled by its slope.
Region axes_of(std::span<const Hole> holes) {
  std::vector<Hole> sorted(holes.begin(), holes.end());
  std::ranges::stable_sort(sorted, std::greater<>{}, &Hole::max_error);
  Region region;
  for (const Hole& hole : sorted) {
    const double slope = kSteeper * hole.slope;
    if (!region.columns.empty() && region.columns.back() == hole.column) {
      region.slopes.back() = std::min(region.slopes.back(), slope);
    } else if (std::ssize(region.columns) < Region::kMaxColumns && std::isfinite(slope)) {
      region.columns.push_back(hole.column);
      region.slopes.push_back(slope);
      region.max_error = std::max(region.max_error, hole.max_error);
    }
  }
  return region;
}

}  // namespace

Region find_region(const Rows& rows, std::span<const Hole> holes) {
  Region region = axes_of(holes);
  const Index width = std::ssize(region.columns);
  if (width < 2) return {};
  // A gathered row is dense, so a wide table gives fewer.
  const Rows sample =
      rows.sample(std::min(kMaxSearchedRows, 1 + 1024 * kMaxSearchedRows / rows.width()));
  std::vector<double> values(sample.size() * width);
  for (Index j = 0; j < width; ++j) {
    sample.read_column(region.columns[j], sample.all(), &values[j], width);
  }
  std::vector<Point> points;
  std::vector<Point> held_out;
  Random random(0);
  for (Index i = 0; i < sample.size(); ++i) {
    Point point{};
    for (Index j = 0; j < width; ++j) point[j] = region.slopes[j] * values[i * width + j];
    if (!std::ranges::all_of(point, [](double value) { return std::isfinite(value); })) continue;
    (random.uniform() * kHeldOut < 1 ? held_out : points).push_back(point);
  }
  if (std::ssize(points) < kMinRows || held_out.empty()) return {};
  for (const Box& box : boxes_around(points)) {
    region.boxes.insert(region.boxes.end(), box.low.begin(), box.low.begin() + width);
    region.boxes.insert(region.boxes.end(), box.high.begin(), box.high.begin() + width);
  }
  std::vector<double> distances;
  distances.reserve(held_out.size());
  for (const Point& point : held_out) distances.push_back(region.distance(point.data()));
  std::ranges::sort(distances);
  region.margin = distances[static_cast<Index>(kOrdinary * static_cast<double>(distances.size()))];
  return region;
}

}  // namespace condex
