#include "matching/pixels.hpp"

#include "support/parallel.hpp"

namespace sparselets::detail::matching {

bool is_grey(const ImageView& image) {
  if (image.format == PixelFormat::kGrey) return true;
  for (int y = 0; y < image.rows; ++y) {
    const std::uint8_t* pixel = image.data + y * image.row_stride;
    int any = 0;
    for (int x = 0; x < image.cols; ++x, pixel += 3) {
      any |= (pixel[0] ^ pixel[1]) | (pixel[0] ^ pixel[2]);
    }
    if (any) return false;
  }
  return true;
}

void mix_row(const Patch& patch, int y, const Mix& mix, float* out) {
  kernels().blend_floats(patch.at(y, patch.rect.x0), patch.plane(), mix.data(), 3,
                         patch.rect.cols(), out);
}

Plane reduced(const ImageView& image, const Mix& mix, double factor) {
  const Resize resize(image.rows, image.cols,
                      1 / std::min<double>(factor, std::min(image.rows, image.cols)));
  const Plane out(resize.rows(), resize.cols(),
                  Affine::stretch(1.0 * resize.cols() / image.cols,  //
                                  1.0 * resize.rows() / image.rows));
  const auto bands = resize.all().split(32, resize.cols());
  parallel_for(bands.size(), [&](std::size_t band) {
    thread_local Buffer<> memory;
    for (int y = bands[band].y0; y < bands[band].y1; ++y) {
      mix_row(resize(image, {y, 0, y + 1, out.cols()}, memory), y, mix, out.row(y));
    }
  });
  return out;
}

void sample(const ImageView& image, const Mix& mix, const Points& points, const Affine& map,
            const Samples& out) {
  const Mix weights = image.format == PixelFormat::kBgr ? Mix{mix[2], mix[1], mix[0]} : mix;
  kernels().sample_pixels({image.data, image.rows, image.cols, image.row_stride}, image.channels(),
                          weights.data(), points.mapped(map, points.size()), out);
}

}  // namespace sparselets::detail::matching
