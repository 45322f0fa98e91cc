// The kernels of bank_table.hpp against plain references.
#include <complex>
#include <cstring>

#include "support.hpp"

namespace sparselets::test {
namespace {

using detail::kShortRange;
using detail::mix_kernels;
using Complex = std::complex<double>;

constexpr float kUntouched = -77;

template <class T>
constexpr bool kIsShort = std::is_same_v<T, Short>;

template <class T>
constexpr int kPerWord = sizeof(float) / sizeof(T);

template <class T>
const detail::SpectrumKernels& spectrum_kernels() {
  return kIsShort<T> ? kernels().short_spectra : kernels().float_spectra;
}

int frequencies(int tile) {
  return tile == 16 ? detail::kFrequencies<16> : detail::kFrequencies<32>;
}

// [frequency][real, imaginary][lane] of squares [row][column][lane], in the order of fft.hpp.
Doubles plain_spectra(int tile, const float* in, int row_stride, int col_stride) {
  const int lanes = kernels().lanes;
  const int inner = (tile / 2 - 1) * tile;
  std::vector<Complex> turns(tile);
  for (int i = 0; i < tile; ++i) turns[i] = std::polar(1.0, -2 * std::acos(-1.0) * i / tile);
  Doubles spectra(frequencies(tile) * 2 * lanes);
  for (int f = 0; f < frequencies(tile); ++f) {
    const int kx = f < inner ? f / tile + 1 : (f - inner) % 2 * tile / 2;
    const int ky = f < inner ? f % tile : (f - inner) / 2;
    for (int y = 0; y < tile; ++y) {
      for (int x = 0; x < tile; ++x) {
        const Complex turn = turns[(kx * x + ky * y) % tile];
        for (int lane = 0; lane < lanes; ++lane) {
          const double value = in[y * row_stride + x * col_stride + lane];
          spectra[2 * f * lanes + lane] += value * turn.real();
          spectra[(2 * f + 1) * lanes + lane] += value * turn.imag();
        }
      }
    }
  }
  return spectra;
}

// Kernels take Shorts as words of float.
template <class T>
Padded<float> as_words(const Padded<T>& values, int count) {
  Padded<float> words(count / kPerWord<T>, 0);
  std::memcpy(words.data(), values.data(), count * sizeof(T));
  return words;
}

TEST_CASE_TEMPLATE("forward", T, float, Short) {
  if (!spectrum_kernels<T>().forward) return;
  Random random;
  const int lanes = kernels().lanes;
  for (const int tile : {16, 32}) {
    CAPTURE(tile);
    const int col_stride = lanes + 1;
    const int row_stride = tile * col_stride + 3;
    Padded<float> in(tile * row_stride, random, -1, 1);
    // Two lanes put their whole energy in one frequency, at either end of a Short's range.
    for (int i = 0; i < tile * tile; ++i) {
      float* cell = in.data() + i / tile * row_stride + i % tile * col_stride;
      cell[0] = 1;
      cell[1] = i % 2 ? 1 : -1;
    }
    const float scale = kIsShort<T> ? 32767.0f / float(tile * tile) : 1;
    Doubles expected = plain_spectra(tile, in.data(), row_stride, col_stride);
    for (double& value : expected) value *= scale;
    const int part = lanes / kPerWord<T>;
    Padded<float> words(frequencies(tile) * 2 * part, 0);
    spectrum_kernels<T>().forward(tile, in.data(), row_stride, col_stride, scale, words.data(),
                                  2 * part, part);
    std::vector<T> out(expected.size());
    std::memcpy(out.data(), words.data(), out.size() * sizeof(T));
    check_close(out.data(), expected, kIsShort<T> ? 0.501 : 1e-4);
  }
}

// The operands of `multiply`, at two frequencies.
template <class T>
struct Product {
  static constexpr int kFrequencies = 2;
  int count;
  int depth;  // in words
  int vectors;
  int lanes = kernels().lanes;
  int padded = (depth + lanes - 1) / lanes * lanes;
  int width = vectors * lanes;
  int tile_values = kFrequencies * count * 2 * padded * kPerWord<T>;
  int panel_values = kFrequencies * 2 * depth * width * kPerWord<T>;
  Padded<T> tiles{tile_values, 0};
  Padded<T> panel{panel_values, 0};

  T& feature(int f, int tile, int part, int channel) {
    return tiles[((f * count + tile) * 2 + part) * padded * kPerWord<T> + channel];
  }

  T& weight(int f, int filter, int part, int channel) {
    const int word = ((f * 2 + part) * depth + channel / kPerWord<T>)*width + filter;
    return panel[word * kPerWord<T> + channel % kPerWord<T>];
  }

  Complex plain(int f, int tile, int filter) {
    Complex sum;
    for (int c = 0; c < depth * kPerWord<T>; ++c) {
      sum += Complex(feature(f, tile, 0, c), feature(f, tile, 1, c)) *
             std::conj(Complex(weight(f, filter, 0, c), weight(f, filter, 1, c)));
    }
    return sum;
  }

  void check(float unit, double tolerance) {
    INFO("tiles ", count, ", depth ", depth, ", vectors ", vectors);
    const int size = count * width * kFrequencies * 2;
    Padded<float> out(size + 1, kUntouched);
    Doubles expected = out.first(size + 1);
    for (int i = 0; i < count * width; ++i) {
      for (int f = 0; f < kFrequencies; ++f) {
        const Complex sum = double{unit} * plain(f, i / width, i % width);
        const int at = (i / lanes * kFrequencies + f) * 2 * lanes + i % lanes;
        expected[at] = sum.real();
        expected[at + lanes] = sum.imag();
      }
    }
    spectrum_kernels<T>().multiply(kFrequencies, as_words(tiles, tile_values).data(), count, padded,
                                   depth, as_words(panel, panel_values).data(), vectors, unit,
                                   out.data());
    check_close(out.data(), expected, tolerance);
  }
};

TEST_CASE_TEMPLATE("multiply", T, float, Short) {
  if (!spectrum_kernels<T>().multiply) return;
  Random random;
  const double largest = kIsShort<T> ? 200 : 1;
  const int lanes = kernels().lanes;
  // Tiles go in groups of 6 or 8, and words in chunks of 64.
  for (const int count : {1, 2, 3, 4, 5, 6, 7, 8, 9, 17}) {
    for (const int depth : {1, lanes - 1, lanes, lanes + 1, 63, 64, 65, 130}) {
      for (const int vectors : {1, 2}) {
        Product<T> product{count, depth, vectors};
        product.tiles = {product.tile_values, random, -largest, largest};
        product.panel = {product.panel_values, random, -largest, largest};
        product.check(kIsShort<T> ? 0.5f : 1, kIsShort<T> ? 0 : 1e-4);
      }
    }
  }
}

TEST_CASE("multiply in Shorts may wrap on the way to a sum that fills 32 bits") {
  if (!kernels().short_spectra.multiply) return;
  for (const int sign : {1, -1}) {
    Product<Short> product{1, 10, 1};
    product.tiles = {product.tile_values, Short(sign * 16383)};
    product.panel = {product.panel_values, 16383};
    // Twelve channels add and eight take away.
    for (int channel = 12; channel < 20; ++channel) {
      for (int i = 0; i < 4; ++i) product.feature(i / 2, 0, i % 2, channel) = Short(-sign * 16383);
    }
    REQUIRE(sign * product.plain(0, 0, 0).real() > 0.999 * 2147483648.0);
    product.check(1, 128);
  }
}

// A plane for each lane, of which a kernel fills one block and, if there is room, what follows.
struct Planes {
  int rows;
  int cols;
  int room;
  int lanes = kernels().lanes;
  int row_stride = room + 2;
  int plane_stride = (rows + 1) * row_stride;
  Padded<float> values{lanes * plane_stride, kUntouched};
  Padded<float> bias{lanes, 0};

  detail::PlaneBlock block() {
    for (int lane = 0; lane < lanes; ++lane) bias[lane] = float(lane) - 2;
    return {values.data(), plane_stride, row_stride, rows, cols, room, bias.data()};
  }

  template <class Response>
  void check(Response response, double tolerance) const {
    INFO("rows ", rows, ", cols ", cols, ", room ", room);
    Doubles expected(lanes * plane_stride, kUntouched);
    for (int lane = 0; lane < lanes; ++lane) {
      for (int y = 0; y < rows; ++y) {
        for (int x = 0; x < room; ++x) {
          const int at = lane * plane_stride + y * row_stride + x;
          expected[at] = x < cols ? response(lane, y, x) + bias[lane] : values[at];
        }
      }
    }
    check_close(values.data(), expected, tolerance);
  }
};

TEST_CASE("inverse") {
  Random random;
  const int lanes = kernels().lanes;
  for (const int tile : {16, 32}) {
    CAPTURE(tile);
    const Padded<float> squares(tile * tile * lanes, random, -1, 1);
    const Doubles spectra = plain_spectra(tile, squares.data(), tile * lanes, lanes);
    const int size = int(spectra.size());
    Padded<float> product(size, 0);
    for (int i = 0; i < size; ++i) product[i] = float(spectra[i] / (tile * tile));
    for (const int rows : {1, 2, tile - 1, tile}) {
      for (const int cols : {1, lanes - 1, lanes, std::min(lanes + 1, tile), tile - 1, tile}) {
        for (const int room : {cols, cols + lanes}) {
          Planes planes{rows, cols, room};
          kernels().inverse(tile, product.data(), planes.block());
          planes.check(
              [&](int lane, int y, int x) { return squares[(y * tile + x) * lanes + lane]; }, 1e-5);
        }
      }
    }
  }
}

TEST_CASE_TEMPLATE("convert", T, float, Short) {
  Random random;
  const float scales[] = {32767, 0.5f, 100};
  for (const int n : sizes_around(kernels().lanes)) {
    CAPTURE(n);
    const int in_stride = n + 1;
    const int out_stride = n + 2;
    Padded<float> in(3 * in_stride, random, -1, 1);
    in[0] = 1;
    in[n - 1] = -1;
    Padded<T> out(3 * out_stride, T(kUntouched));
    Doubles expected = out.first(3 * out_stride);
    for (int plane = 0; plane < 3; ++plane) {
      const double scale = kIsShort<T> ? scales[plane] : 1;
      for (int i = 0; i < n; ++i)
        expected[plane * out_stride + i] = scale * in[plane * in_stride + i];
    }
    mix_kernels<T>().convert(in.data(), in_stride, 3, n, scales, out.data(), out_stride);
    check_close(out.data(), expected, kIsShort<T> ? 0.502 : 0);
  }
}

// A sparse matrix, and the atoms' responses that it mixes.
template <class T>
struct Mixture {
  static constexpr int kAtoms = 9;
  int strip_count;
  int strip = mix_kernels<T>().strip;
  int positions = strip_count * strip;
  Padded<T> strips{kAtoms * positions, 0};
  std::vector<std::int32_t> starts{0};
  std::vector<detail::Activation<T>> activations{};
  std::vector<T> bias{};

  void add_row(const std::vector<std::pair<int, T>>& entries, T row_bias) {
    for (const auto& [atom, value] : entries) {
      detail::Activation<T>& activation = activations.emplace_back();
      activation.offset = atom * detail::kStripBytes;
      std::fill(std::begin(activation.value), std::end(activation.value), value);
    }
    starts.push_back(int(activations.size()));
    bias.push_back(row_bias);
  }

  // In Shorts, each product is rounded, with halves going up.
  Doubles plain(int row) const {
    Doubles sums(positions, bias[row]);
    for (int i = 0; i < positions; ++i) {
      for (int entry = starts[row]; entry < starts[row + 1]; ++entry) {
        const int atom = int(activations[entry].offset) / detail::kStripBytes;
        const double response = strips[(i / strip * kAtoms + atom) * strip + i % strip];
        const double product = activations[entry].value[0] * response;
        sums[i] += kIsShort<T> ? std::floor(product / 32768 + 0.5) : product;
      }
    }
    return sums;
  }

  void check() const {
    const double tolerance = kIsShort<T> ? 0 : 1e-5;
    const int rows = int(bias.size());
    std::vector<float> units;
    for (int row = 0; row < rows; ++row) units.push_back(row % 2 ? 0.5f : 0.25f);
    const detail::Mix<T> mix{strips.data(),      strip_count, kAtoms, starts.data(),
                             activations.data(), bias.data(), rows};
    const int stride = positions + 1;
    Padded<T> planes(rows * stride, T(kUntouched));
    Padded<T> lanes(rows * kernels().lanes * kPerWord<T>, 32767);
    // One row's best so far is out of reach, and must stay.
    std::vector<float> best(rows, -1e9f);
    best.back() = 1e9f;
    Doubles maxima(best.begin(), best.end());
    mix_kernels<T>().mix(mix, planes.data(), stride);
    mix_kernels<T>().mix_max(mix, units.data(), lanes.data(), best.data());
    for (int row = 0; row < rows; ++row) {
      CAPTURE(row);
      Doubles expected = plain(row);
      maxima[row] =
          std::max(maxima[row], units[row] * *std::max_element(expected.begin(), expected.end()));
      expected.push_back(kUntouched);
      check_close(planes.data() + row * stride, expected, tolerance);
    }
    check_close(best.data(), maxima, tolerance);
  }
};

TEST_CASE_TEMPLATE("mix and mix_max", T, float, Short) {
  Random random;
  const double response = kIsShort<T> ? 1500 : 1;
  const double weight = kIsShort<T> ? 32767 : 1;
  for (const int strips : {1, 2, 5}) {
    CAPTURE(strips);
    Mixture<T> mixture{strips};
    mixture.strips = {mixture.kAtoms * mixture.positions, random, -response, response};
    // A row's entries are taken four at a time.
    for (const int count : {0, 1, 3, 4, 5, 8, 9, 2}) {
      std::vector<std::pair<int, T>> entries;
      for (int i = 0; i < count; ++i) {
        entries.emplace_back((count + 2 * i) % mixture.kAtoms, random.between<T>(-weight, weight));
      }
      mixture.add_row(entries, random.between<T>(-response, response));
    }
    mixture.check();
  }
}

TEST_CASE("mix in Shorts may wrap on the way to a response at the end of its range") {
  for (const int sign : {1, -1}) {
    Mixture<Short> mixture{1};
    mixture.strips = {mixture.kAtoms * mixture.positions, Short(sign * 32767)};
    const std::vector<std::pair<int, Short>> cancelling = {{0, 32767},  {1, 32767},  {2, 32767},
                                                           {3, -32767}, {4, -32767}, {5, -32767}};
    mixture.add_row(cancelling, kShortRange);
    mixture.add_row(cancelling, -kShortRange);
    mixture.add_row({{8, kShortRange}}, 0);
    mixture.add_row({}, 0);
    REQUIRE(mixture.plain(1)[0] == -kShortRange);
    mixture.check();
  }
}

}  // namespace
}  // namespace sparselets::test
