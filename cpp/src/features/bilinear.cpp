#include "features/bilinear.hpp"

namespace sparselets::detail {
namespace {

// Places that are summed in floats drift. Past this width it would be by whole pixels.
constexpr int kWidestSummed = 1 << 14;
constexpr int kRowsAtOnce = 8;

double step_between(int from, int to) { return (from - 1) / double(std::max(to - 1, 1)); }

}  // namespace

Bilinear::Bilinear(int from_rows, int from_cols, int rows, int cols)
    : from_rows_(from_rows), from_cols_(from_cols), cols_(cols), y_(rows) {
  const double step = step_between(from_rows, rows);
  for (int y = 1; y < rows; ++y) y_[y] = y_[y - 1] + step;
  lay_columns();
}

void Bilinear::lay_columns() {
  const double step = step_between(from_cols_, cols_);
  left_.resize(cols_ + kMostLanes);
  right_share_.resize(cols_ + kMostLanes);
  float places[4];
  for (int i = 0; i < 4; ++i) places[i] = float(-4 * step + i * step);
  for (; float_cols_ + 4 <= cols_; float_cols_ += 4) {
    for (int i = 0; i < 4; ++i) {
      const int x = float_cols_ + i;
      places[i] += float(4 * step);
      const double place = from_cols_ <= kWidestSummed ? places[i] : x * step;
      left_[x] = int(place);
      right_share_[x] = float(place - left_[x]);
    }
    if (left_[float_cols_ + 3] + 1 >= from_cols_) break;
  }
  double place = -step + float_cols_ * step;
  for (int x = float_cols_; x < cols_; ++x) {
    place += step;
    left_[x] = int(place);
    last_shares_.push_back(place - left_[x]);
  }
  std::fill(left_.begin() + cols_, left_.end(), left_[cols_ - 1]);
  for (int x = 0; x < float_cols_; ++x) {
    dense_ &= left_[std::min(x + 3, float_cols_ - 1)] - left_[x] <= 4;
  }
}

Rect Bilinear::source(const Rect& r) const {
  // The last columns do not drift, so they may lie a little before those that do.
  constexpr int kDrift = 4;
  return Rect{int(y_[r.y0]), left_[r.x0] - kDrift, int(y_[r.y1 - 1]) + 2,
              left_[r.x1 - 1] + 2 + kDrift} &
         Rect{0, 0, from_rows_, from_cols_};
}

BytePatch Bilinear::patch(const Rect& rect, Buffer<std::uint8_t>& memory) const {
  const std::ptrdiff_t stride = round_up(3 * rect.cols() + 4 * kMostLanes, 64) | 64;
  return {rows(), cols(), rect, memory.reserve(rect.rows() * stride), stride};
}

std::uint8_t Bilinear::sample(const BilinearRow& row, double down, int x, int at) const {
  const int next = left_[x] + 1 < from_cols_ ? at + 3 : at;
  if (x < float_cols_) {
    const float right = right_share_[x];
    const float left = 1 - right;
    const float sum =
        row.upper_share * left * row.upper[at] + row.upper_share * right * row.upper[next] +
        row.lower_share * left * row.lower[at] + row.lower_share * right * row.lower[next];
    return std::uint8_t(sum);
  }
  const double right = last_shares_[x - float_cols_];
  const auto across = [&](const std::uint8_t* from) {
    return (1 - right) * from[at] + right * from[next];
  };
  return std::uint8_t((1 - down) * across(row.upper) + down * across(row.lower));
}

void Bilinear::apply(const BytePatch& image, const BytePatch& out, int y0, int y1) const {
  const int x0 = out.rect.x0;
  const int origin = image.rect.x0;
  const bool fast = dense_ && image.rect.cols() >= kLeastBilinearPixels;
  const int n = fast ? std::max(std::min(float_cols_, out.rect.x1) - x0, 0) : 0;
  const BilinearColumns columns{&left_[x0], &right_share_[x0], origin, image.rect.cols()};
  for (int y = y0; y < y1; y += kRowsAtOnce) {
    const int count = std::min(kRowsAtOnce, y1 - y);
    BilinearRow rows[kRowsAtOnce];
    double downs[kRowsAtOnce];
    for (int i = 0; i < count; ++i) {
      const int upper = int(y_[y + i]);
      downs[i] = y_[y + i] - upper;
      rows[i] = {image.at(upper, origin), image.at(std::min(upper + 1, from_rows_ - 1), origin),
                 float(1 - downs[i]), float(downs[i])};
    }
    std::uint8_t* to = const_cast<std::uint8_t*>(out.at(y, x0));
    kernels().sample_bytes(rows, count, columns, n, to, out.stride);
    for (int i = 0; i < count; ++i) {
      for (int x = n; x < out.rect.cols(); ++x) {
        const int at = 3 * (left_[x0 + x] - origin);
        std::uint8_t* pixel = to + i * out.stride + 3 * x;
        for (int c = 0; c < 3; ++c) pixel[c] = sample(rows[i], downs[i], x0 + x, at + c);
      }
    }
  }
}

}  // namespace sparselets::detail
