// Times the scoring kernels on one block in the cache, and measures the limits of one core. Prints
// a line per kernel: its name, the unit, its time, its bottleneck, and the lower bound that the
// bottleneck implies, separated by tabs.

#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "bench/timing.h"
#include "core/kernels/elementwise.h"
#include "core/kernels/pairwise.h"
#include "core/kernels/quadratic.h"
#include "core/kernels/softmax.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/time_kernels.cc"
#include "hwy/foreach_target.h"
#include "core/kernels/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace minrisk::HWY_NAMESPACE {
namespace {

// Returns nanoseconds per lane of `step`, over twelve independent dependency chains in registers.
template <typename Step>
double MeasureStepNanoseconds(const Step& step) {
  constexpr size_t kRounds = 10'000;
  volatile double opaque = 0;
  const auto start = [&]() HWY_ATTR { return BroadcastValue(opaque); };
  const double seconds = bench::MeasureMinSeconds([&]() HWY_ATTR {
    [&](auto... chains) HWY_ATTR {
      for (size_t round = 0; round < kRounds; ++round) ((chains = step(chains)), ...);
      opaque = (SumLanes(chains) + ...);
    }(start(), start(), start(), start(), start(), start(), start(), start(), start(), start(),
      start(), start());
    opaque = 0;
  });
  return 1e9 * seconds / static_cast<double>(12 * kRounds * CountLanes());
}

double MeasureFmaNanoseconds() {
  return MeasureStepNanoseconds(
      [](Vector x) HWY_ATTR { return hn::MulAdd(x, BroadcastValue(0.5), BroadcastValue(1)); });
}

double MeasureExpNanoseconds() {
  return MeasureStepNanoseconds([](Vector x) HWY_ATTR { return ComputeExpOrZero(hn::Neg(x)); });
}

}  // namespace
}  // namespace minrisk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace minrisk {
namespace {

HWY_EXPORT(MeasureExpNanoseconds);
HWY_EXPORT(MeasureFmaNanoseconds);

constexpr size_t kFeatures = 20;
constexpr size_t kComponents = 8;
constexpr size_t kPoints = 2048;

Columns<double> DrawNormalColumns(size_t count, size_t rows) {
  std::mt19937_64 random(count);
  std::normal_distribution<double> normal;
  Columns<double> columns(count, rows);
  for (size_t j = 0; j < count; ++j) {
    std::generate_n(columns[j], rows, [&] { return normal(random); });
  }
  return columns;
}

// Returns the time of `workload` divided by `unit_count`. Repeats it to amortize clock overhead.
double MeasureNanoseconds(size_t unit_count, const auto& workload) {
  constexpr int kRepeats = 16;
  const double seconds = bench::MeasureMinSeconds([&] {
    for (int repeat = 0; repeat < kRepeats; ++repeat) workload();
  });
  return 1e9 * seconds / kRepeats / static_cast<double>(unit_count);
}

void PrintResult(const char* kernel, const char* unit, double time, const char* limit,
                 double lower_bound) {
  std::cout << kernel << '\t' << unit << '\t' << time << '\t' << limit << '\t' << lower_bound
            << '\n';
}

void TimeRowKernels(double fma, double exp) {
  const Columns<double> block = DrawNormalColumns(kFeatures, kBlockRows);
  const ColumnsView<const double> x = block.view(0, kBlockRows);
  const Columns<double> numbers = DrawNormalColumns(2, kFeatures * kFeatures);
  Columns<double> out(1, kBlockRows);
  const auto time_and_print = [](const char* kernel, const char* limit, double lower_bound,
                                 const auto& workload) {
    PrintResult(kernel, "ns a block", MeasureNanoseconds(1, workload), limit,
                lower_bound * kBlockRows);
  };

  const LinearForm form{numbers[1], out[0]};
  time_and_print("linear", "20 FMA a row", kFeatures * fma,
                 [&] { AddLinearForms(x, numbers[0], {&form, 1}); });
  const std::vector<Parabola> parabolas(kFeatures);
  time_and_print("diagonal Gaussian", "40 FMA a row", 2 * kFeatures * fma,
                 [&] { AddParabolas(x, parabolas, out[0]); });
  const LowerTriangle triangle(numbers[1], kFeatures);
  time_and_print("full Gaussian", "230 FMA a row", kFeatures * (kFeatures + 3) * fma / 2,
                 [&] { SubtractSquaredNorms(x, numbers[0], triangle, out[0]); });
  time_and_print("sum of components", "8 exp a row", kComponents * exp,
                 [&] { AddLogTotals({x.data, x.stride, kComponents, x.rows}, out[0]); });
}

void TimePairwiseKernels(double fma, double exp) {
  const Columns<double> points = DrawNormalColumns(kFeatures, GetColumnCapacity(kPoints));
  QueryRow query;
  for (size_t j = 0; j < kFeatures; ++j) query.numbers.push_back({points[j], 0.5});
  const std::vector<QueryRow> queries(kBlockRows, query);
  Columns<double> out(1, kPoints);
  const std::vector<double> log_weights(kPoints);
  const auto sum = [&] { ComputeKernelLogSums(queries, {}, log_weights, out[0]); };
  PrintResult("Parzen", "ns a tile", MeasureNanoseconds(kBlockRows * kPoints / kTilePoints, sum),
              "20 FMA and an exp a pair", (kFeatures * fma + exp) * kTilePoints);
  const auto measure = [&] {
    ComputeDistances(query, DistanceMetric::kSquaredEuclidean, 0, kTilePoints, out[0]);
  };
  PrintResult("distances", "ns a tile", MeasureNanoseconds(1, measure), "20 FMA a pair",
              kFeatures * fma * kTilePoints);
}

// A batch is read twice: once to check it, and once to encode it.
void TimeEncoding() {
  constexpr size_t kRows = 40 * kBlockRows;
  const Columns<double> batch = DrawNormalColumns(kFeatures, kRows);
  Columns<double> block(kFeatures, kBlockRows);
  const Ramp identity{0, -1e100, 1e100, 1};
  const double read = MeasureNanoseconds(kRows / kBlockRows, [&] {
    for (size_t j = 0; j < kFeatures; ++j) AreAllValuesFinite({batch[j], kRows});
  });
  const double encode = MeasureNanoseconds(kRows / kBlockRows, [&] {
    for (size_t first = 0; first < kRows; first += kBlockRows) {
      for (size_t j = 0; j < kFeatures; ++j) {
        SumRamps({batch[j] + first, kBlockRows}, 0, {&identity, 1}, 1e100, block[j]);
      }
    }
  });
  PrintResult("encoding", "ns a block", encode, "reading the batch", read);
}

void TimeKernels() {
  const double fma = HWY_DYNAMIC_DISPATCH(MeasureFmaNanoseconds)();
  const double exp = HWY_DYNAMIC_DISPATCH(MeasureExpNanoseconds)();
  TimeEncoding();
  TimeRowKernels(fma, exp);
  TimePairwiseKernels(fma, exp);
}

}  // namespace
}  // namespace minrisk

int main() { minrisk::TimeKernels(); }
#endif
