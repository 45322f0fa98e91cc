// Prints the floating-point operations a second of independent multiply-adds in registers.
#include <chrono>
#include <cstdio>

using Vec = float __attribute__((vector_size(4 * LANES)));

int main(int count, char**) {
  constexpr int kChains = 12, kSteps = 30'000'000;
  const Vec factor = Vec{} + 0.5f * count;
  Vec sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = factor + float(i);
  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) sums[i] = sums[i] * factor + factor;
  }
  volatile float sink = 0;
  for (const Vec& sum : sums) {
    for (int i = 0; i < LANES; ++i) sink = sink + sum[i];
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  std::printf("%g\n", 2.0 * LANES * kChains * kSteps / took.count());
}
