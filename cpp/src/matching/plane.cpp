#include "matching/plane.hpp"

#include <numeric>

#include "support/parallel.hpp"

namespace sparselets::detail::matching {

void Points::add(Point point) {
  x_.resize(round_up(size_ + 1, kMostLanes));
  y_.resize(x_.size());
  x_[size_] = float(point.x);
  y_[size_++] = float(point.y);
}

MappedPoints Points::mapped(const Affine& map, int count) const {
  return {x_.data(),           y_.data(),     count,         float(map.xx),      float(map.xy),
          float(map.x0 - 0.5), float(map.yx), float(map.yy), float(map.y0 - 0.5)};
}

Plane::Plane(int rows, int cols, const Affine& to_pixels)
    : rows_(rows), cols_(cols), to_pixels_(to_pixels) {
  memory_.reserve(std::max(rows, 2) * stride());
}

float Plane::highest() const { return *std::max_element(row(0), row(rows_)); }

void Plane::sample(const Points& points, int count, const Affine& map, const Samples& out) const {
  kernels().sample_floats({row(0), std::max(rows_, 2), std::max(cols_, 2), stride()},
                          points.mapped(to_pixels_ * map, count), out);
}

std::vector<float> Plane::sample(const Points& points, const Affine& map) const {
  std::vector<float> values = floats_for(points.size());
  sample(points, points.size(), map, {values.data()});
  return values;
}

Plane Plane::blurred(double deviation) const {
  return blurred_down_and_transposed(deviation).blurred_down_and_transposed(deviation);
}

Plane Plane::blurred_down_and_transposed(double deviation) const {
  const int step = std::max(int(deviation / 1.5), 1), reach = int(std::ceil(3 * deviation));
  const int margin = round_up(reach + 1, step), count = ceil_div(rows_ + 2 * margin, step);
  std::vector<float> weights;
  for (int d = -reach; d <= reach; ++d) {
    weights.push_back(float(std::exp(-0.5 * d * d / (deviation * deviation))));
  }
  const float sum = std::accumulate(weights.begin(), weights.end(), 0.0f);
  for (float& weight : weights) weight /= sum;

  // Column i of the result is centred on row i * step - margin.
  const Affine transpose{0, 1.0 / step, (margin - 0.5) / step + 0.5, 1, 0, 0};
  const Plane out(cols_, count, transpose * to_pixels_);
  std::vector<float> line = floats_for(cols_);
  for (int i = 0; i < count; ++i) {
    const int top = i * step - margin - reach;
    const int first = std::max(top, 0), end = std::min(top + 2 * reach + 1, rows_);
    if (first >= end) continue;
    kernels().blend_floats(row(first), stride(), &weights[first - top], end - first, cols_,
                           line.data());
    for (int x = 0; x < cols_; ++x) out.row(x)[i] = line[x];
  }
  return out;
}

Plane Plane::halved() const {
  const Plane out(ceil_div(rows_, 2), ceil_div(cols_, 2), Affine::stretch(0.5, 0.5) * to_pixels_);
  const auto bands = Rect{0, 0, out.rows_, out.cols_}.split(32, out.cols_);
  parallel_for(bands.size(), [&](std::size_t band) {
    const int cols = cols_, half = out.cols_;
    std::vector<float> sums(cols + 3);
    float* line = sums.data() + 1;
    for (int y = bands[band].y0; y < bands[band].y1; ++y) {
      const auto near = [&](int d) { return row(std::clamp(2 * y + d, 0, rows_ - 1)); };
      const float *a = near(-1), *b = near(0), *c = near(1), *d = near(2);
      for (int x = 0; x < cols; ++x) line[x] = a[x] + d[x] + 3 * (b[x] + c[x]);
      line[-1] = line[0];
      line[cols] = line[cols + 1] = line[cols - 1];
      float* to = out.row(y);
      for (int x = 0; x < half; ++x) {
        to[x] = (line[2 * x - 1] + line[2 * x + 2] + 3 * (line[2 * x] + line[2 * x + 1])) / 64;
      }
    }
  });
  return out;
}

}  // namespace sparselets::detail::matching
