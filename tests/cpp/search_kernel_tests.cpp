// The kernels of best.hpp and byte_mix.hpp against plain references.
#include "support.hpp"

namespace sparselets::test {
namespace {

using detail::kByteGroup;
using detail::kBytePositions;

TEST_CASE("respond") {
  Random random;
  constexpr int kRows = 3;
  for (const int run : sizes_around(kernels().lanes)) {
    const int pitch = run + 3;
    for (const int count : sizes_around(6)) {
      INFO("run ", run, ", count ", count);
      const int stride = run + count;
      // With no slack, so that a sanitizer sees any read past the end.
      std::vector<float> cells(kRows * stride - 1), weights(kRows * pitch - 3), out(count);
      for (float& value : cells) value = random.between<float>(-1, 1);
      for (float& value : weights) value = random.between<float>(-1, 1);
      std::vector<detail::PatchView> patches;
      Doubles expected(count);
      for (int p = 0; p < count; ++p) {
        patches.push_back({&cells[p], stride});
        for (int i = 0; i < kRows * run; ++i) {
          expected[p] +=
              double(weights[i / run * pitch + i % run]) * cells[i / run * stride + i % run + p];
        }
      }
      kernels().best.respond({weights.data(), pitch}, kRows, run, patches.data(), count,
                             out.data());
      check_close(out.data(), expected, 1e-5);
    }
  }
}

TEST_CASE("find_peak") {
  Random random;
  for (const int n : sizes_around(4 * kernels().lanes)) {
    CAPTURE(n);
    const Padded<float> values(n, random, -2, 1), scales(n, random, 0, 3), ties(n, 1);
    const int plain = int(std::max_element(values.data(), values.data() + n) - values.data());
    CHECK(kernels().best.find_peak(values.data(), nullptr, n, values[plain]) == plain);
    CHECK(kernels().best.find_peak(values.data(), nullptr, n, values[plain] + 1e-3f) == -1);
    CHECK(kernels().best.find_peak(ties.data(), nullptr, n, 0) == 0);
    int scaled = 0;
    for (int i = 0; i < n; ++i) {
      if (values[i] * scales[i] > values[scaled] * scales[scaled]) scaled = i;
    }
    CHECK(kernels().best.find_peak(values.data(), scales.data(), n, -9) == scaled);
  }
}

TEST_CASE("find_over") {
  Random random;
  for (const int n : sizes_around(64)) {
    CAPTURE(n);
    const Padded<float> values(n, random, -1, 1), floors(n, random, -1, 1);
    std::vector<int> over_each, over_first, found(n);
    for (int i = 0; i < n; ++i) {
      if (values[i] > floors[i]) over_each.push_back(i);
      if (values[i] > values[0]) over_first.push_back(i);
    }
    found.resize(kernels().best.find_over_each(values.data(), floors.data(), n, found.data()));
    CHECK(found == over_each);
    found.resize(n);
    found.resize(kernels().best.find_over_one(values.data(), values[0], n, found.data()));
    CHECK(found == over_first);
  }
}

TEST_CASE("raise_maxima and floor_passed_by") {
  Random random;
  for (const int n : {16, 32, 208}) {
    const Padded<float> values(n, random, -1, 1), ties(n, 5);
    Padded<float> maxima(n, random, -1, 1);
    Doubles expected = maxima.first(n + 1);
    for (int i = 0; i < n; ++i) expected[i] = std::max<double>(expected[i], values[i]);
    kernels().best.raise_maxima(values.data(), n, maxima.data());
    check_close(maxima.data(), expected);
    for (const int count : {1, 7, n / 2, n}) {
      const float floor = kernels().best.floor_passed_by(values.data(), n, count);
      const auto passes = [&](float value) { return value > floor; };
      const auto passed = std::count_if(values.data(), values.data() + n, passes);
      CHECK(passed >= count);
      CHECK(passed <= count + count / 8);
      CHECK(kernels().best.floor_passed_by(ties.data(), n, count) < 5);
    }
  }
}

// With `aligned`, every filter points along every position's responses: the largest sums.
void check_byte_mix(int atoms, bool aligned) {
  INFO("atoms ", atoms, ", aligned ", aligned);
  Random random;
  constexpr int kCount = 2 * kByteGroup;
  const double low = aligned ? 1 : -1;
  const Padded<float> strip(atoms * kBytePositions, random, low, 1);
  const Padded<float> activations(atoms * kCount, random, low, 1);
  const Padded<float> scales(kBytePositions, random, 1, 2);
  const Padded<float> means(atoms, random, 0, aligned ? 0 : 0.2), gains(atoms, 2),
      inverse(atoms, 0.5);
  const detail::AtomScaling scaling{atoms, means.data(), gains.data(), inverse.data()};
  const int pairs = (atoms + 1) / 2;
  Padded<std::uint32_t> of_filters(kCount / 2 * (pairs + 1), 0),
      of_strip(pairs * kBytePositions, 0);
  Padded<float> units(kCount, 0), offsets(kCount, 0), strip_units(kBytePositions, 0);
  Padded<float> out(kBytePositions * kCount, 0);
  const detail::ByteFilters filters{kCount, of_filters.data(), units.data(), offsets.data()};
  const detail::ByteMixKernels& k = kernels().byte_mix;
  k.activations_to_bytes(activations.data(), scaling, filters);
  k.responses_to_bytes(strip.data(), scaling, scales.data(), of_strip.data(), strip_units.data());
  k.mix(filters, atoms, of_strip.data(), strip_units.data(), out.data(), kCount);

  Doubles expected(kBytePositions * kCount);
  for (int i = 0; i < kBytePositions * kCount; ++i) {
    const int p = i / kCount, n = i % kCount;
    for (int a = 0; a < atoms; ++a) {
      const double weight = activations[(n / kByteGroup * atoms + a) * kByteGroup + n % kByteGroup];
      expected[i] += weight * strip[a * kBytePositions + p] * scales[p];
    }
  }
  // Aligned factors are up to 1 and 2, and all may round the same way, by half of a step each.
  const double step = std::max(std::sqrt(atoms) / 170, 1 / 64.0);
  const double worst = 2 * atoms * (step + step * step / 4);
  check_close(out.data(), expected, aligned ? worst : 1.5 * worst / std::sqrt(atoms));
}

TEST_CASE("mix in bytes") {
  for (const int atoms : {1, 2, 7, 64, 401}) {
    check_byte_mix(atoms, false);
    check_byte_mix(atoms, true);
  }
}

}  // namespace
}  // namespace sparselets::test
