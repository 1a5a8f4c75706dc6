// Compares each kernel with an Eigen reference on every supported instruction set, at sizes that
// are not multiples of the lane count.

#include <cmath>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "Eigen/Core"
#include "core/kernels/elementwise.h"
#include "core/kernels/missing_values.h"
#include "core/kernels/moments.h"
#include "core/kernels/pairwise.h"
#include "core/kernels/quadratic.h"
#include "core/kernels/selection.h"
#include "core/kernels/softmax.h"
#include "core/models/gaussian/missing_patterns.h"
#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace minrisk {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;
using Eigen::Index;
using Eigen::MatrixXd;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

struct MatrixSize {
  Index rows;
  Index columns;
};
constexpr std::array<MatrixSize, 5> kSizes = {{{1, 1}, {7, 3}, {17, 4}, {100, 9}, {256, 22}}};

class KernelTest : public testing::TestWithParam<int64_t> {
 public:
  KernelTest() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~KernelTest() override { hwy::SetSupportedTargetsForTest(0); }

  ArrayXXd MakeRandomArray(Index rows, Index columns, double missing_fraction = 0) {
    return ArrayXXd::NullaryExpr(rows, columns, [&] {
      return std::bernoulli_distribution(missing_fraction)(random_) ? kNaN : normal_(random_);
    });
  }

 private:
  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  std::normal_distribution<double> normal_;
};

Columns<double> ToColumns(const ArrayXXd& array) {
  Columns<double> columns(array.cols(), array.rows());
  for (Index j = 0; j < array.cols(); ++j) {
    Eigen::Map<ArrayXd>(columns[j], array.rows()) = array.col(j);
  }
  return columns;
}

void ExpectNear(const double* actual, const ArrayXd& expected) {
  for (Index i = 0; i < expected.size(); ++i) {
    EXPECT_NEAR(actual[i], expected[i], 1e-12 * (1 + std::abs(expected[i]))) << "at " << i;
  }
}

TEST_P(KernelTest, DetectsInfinityOrNaNAtAnyIndex) {
  for (size_t index = 0; index < 45; ++index) {
    std::vector<double> values(45, 1e308);
    EXPECT_FALSE(HasNaN(values));
    EXPECT_TRUE(AreAllValuesFinite(values));
    values[index] = kInfinity;
    EXPECT_FALSE(AreAllValuesFinite(values));
    values[index] = 0;
    values[(index + 8) % 45] = kNaN;
    EXPECT_FALSE(AreAllValuesFinite(values));
    EXPECT_TRUE(HasNaN(values));
    EXPECT_FALSE(HasInfinity(values));
    values[index] = -kInfinity;
    EXPECT_TRUE(HasInfinity(values));
  }
}

TEST_P(KernelTest, RescalesAndAppliesLogInPlace) {
  const ArrayXd x = (100 * MakeRandomArray(45, 1)).exp();
  ArrayXd out = x;
  ApplyLog({out.data(), 45});
  RescaleValues({out.data(), 45}, -3, 2);
  ExpectNear(out.data(), 2 - 3 * x.log());
}

TEST_P(KernelTest, CountEdgesIncludesEqualEdgesAndReturnsZeroForNaN) {
  for (const Index size : {0, 1, 7, 8, 31, 38, 127, 128, 500}) {
    const ArrayXd edges = ArrayXd::LinSpaced(size, 1, static_cast<double>(size));
    const ArrayXd x =
        ((1 + MakeRandomArray(301, 1, 0.1)) * static_cast<double>(size + 1)).round() / 2;
    std::vector<uint16_t> counts(301);
    CountEdges({x.data(), 301}, {edges.data(), static_cast<size_t>(size)}, counts.data());
    for (Index i = 0; i < x.size(); ++i) EXPECT_EQ(counts[i], (edges <= x[i]).count()) << size;
  }
}

TEST_P(KernelTest, SelectionFindsTheSmallestValuesDespiteAnOutlier) {
  ArrayXd x = MakeRandomArray(101, 1).abs();
  x[3] = 1e200;
  const ArrayXd weights = 0.5 + MakeRandomArray(101, 1).sin() / 4;
  const double limit = FindLimitForWeight({x.data(), 101}, weights.data(), 10);
  EXPECT_GE((x <= limit).select(weights, 0).sum(), 10);
  EXPECT_LE((x <= limit).select(weights, 0).sum(), 12);
  EXPECT_EQ(FindLimitForWeight({x.data(), 101}, weights.data(), 100), kInfinity);

  std::vector<uint32_t> expected;
  for (uint32_t i = 0; i < 101; ++i) {
    if (x[i] <= limit) expected.push_back(i);
  }
  std::vector<uint32_t> actual(101);
  actual.resize(FindIndicesUpTo({x.data(), 101}, limit, actual.data()));
  EXPECT_EQ(actual, expected);
}

TEST_P(KernelTest, ImputesMissingValuesFromEachRowsPrecisionBlock) {
  for (const auto [rows, columns] : kSizes) {
    // The first rows have the same missing pattern, so a factorization is reused.
    ArrayXXd x = MakeRandomArray(rows, columns, 0.3);
    for (Index i = 0; i < rows / 2; ++i) x.row(i) = x.row(0);
    const MatrixXd factor = MakeRandomArray(columns, columns);
    const MatrixXd precision =
        factor.lazyProduct(factor.transpose()) + MatrixXd::Identity(columns, columns);
    const ArrayXd mean = MakeRandomArray(columns, 1);
    const ArrayXd weights = MakeRandomArray(rows, 1).abs();
    const ArrayXXd gradients = MakeRandomArray(rows, columns);
    const MissingPatterns missing(ToColumns(x).view(0, rows));
    const MissingValueProblem problem{missing.rows(), precision.data(),
                                      static_cast<size_t>(columns)};
    Columns<double> cells = ToColumns(gradients);
    Columns<double> log_terms(1, rows);
    Columns<double> diagonals(columns, rows);
    std::vector<double> scatter(columns * columns);
    ImputeConditionalMeans(problem, mean.data(), cells.view(), log_terms[0]);
    AddConditionalCovariances(problem, weights.data(), scatter.data());
    MarginalizeDiagonals(problem, diagonals.view());

    MatrixXd expected_scatter = MatrixXd::Zero(columns, columns);
    for (Index i = 0; i < rows; ++i) {
      // Sweeping the missing pivots yields the negated block inverse and the marginal precision.
      MatrixXd swept = precision;
      double log_density = 0;
      for (Index j = 0; j < columns; ++j) {
        if (!std::isnan(x(i, j))) continue;
        const double pivot = swept(j, j);
        const Eigen::VectorXd pivot_column = swept.col(j) / pivot;
        swept -= pivot * pivot_column.lazyProduct(pivot_column.transpose());
        swept.row(j) = swept.col(j) = pivot_column;
        swept(j, j) = -1 / pivot;
        log_density += std::log(pivot / 2 / std::numbers::pi) / 2;
      }
      const Eigen::VectorXd is_missing = x.row(i).isNaN().cast<double>();
      const MatrixXd inverse = -swept.cwiseProduct(is_missing.lazyProduct(is_missing.transpose()));
      expected_scatter += weights[i] * inverse;
      EXPECT_NEAR(log_terms[0][i], -log_density, 1e-11);
      for (Index j = 0; j < columns; ++j) {
        if (is_missing[j] > 0) {
          EXPECT_NEAR(cells[j][i], mean[j] - (inverse.row(j).array() * gradients.row(i)).sum(),
                      1e-11);
        } else {
          EXPECT_NEAR(precision(j, j) + diagonals[j][i], swept(j, j), 1e-11);
        }
      }
    }
    const MatrixXd lower = expected_scatter.triangularView<Eigen::Lower>();
    ExpectNear(scatter.data(), lower.reshaped());
  }
}

TEST_P(KernelTest, CopyNonMissingSkipsMissingValues) {
  const ArrayXd x = MakeRandomArray(45, 1, 0.3);
  ArrayXd out = ArrayXd::Constant(45, 7);
  CopyNonMissing(x.data(), 45, out.data());
  ExpectNear(out.data(), x.isNaN().select(7, x));
}

TEST_P(KernelTest, SumRampsClampsAndPropagatesMissingValues) {
  const ArrayXd x = MakeRandomArray(45, 1, 0.2);
  const std::array<Ramp, 2> ramps = {{{-1, -kInfinity, 1, 2}, {0, 0, kInfinity, 0.5}}};
  ArrayXd out(45);
  SumRamps({x.data(), 45}, -1, ramps, 1.5, out.data());
  EXPECT_TRUE((out.isNaN() == x.isNaN()).all());
  const ArrayXd expected = (1 + (x < 0).select(2 * x, 0.5 * x)).max(-1.5).min(1.5);
  EXPECT_TRUE((x.isNaN() || (out - expected).abs() < 1e-14).all());
}

TEST_P(KernelTest, SoftmaxMatchesTheFormula) {
  for (const auto [rows, columns] : kSizes) {
    const ArrayXXd terms = 20 * MakeRandomArray(rows, columns);
    Columns<double> probabilities = ToColumns(terms);
    Columns<double> log_totals(1, rows);
    ApplySoftmax(probabilities.view(), log_totals[0]);
    const ArrayXd totals = terms.exp().rowwise().sum();
    ExpectNear(log_totals[0], totals.log());
    Columns<double> probabilities_only = ToColumns(terms);
    EXPECT_TRUE(ConvertToProbabilities(probabilities_only.view()));
    for (Index j = 0; j < columns; ++j) {
      ExpectNear(probabilities[j], terms.col(j).exp() / totals);
      ExpectNear(probabilities_only[j], terms.col(j).exp() / totals);
    }
    AddLogTotals(ToColumns(terms).view(0, rows), log_totals[0]);
    ExpectNear(log_totals[0], 2 * totals.log());
  }
}

TEST_P(KernelTest, TinyProbabilitiesKeepRelativePrecision) {
  ArrayXXd terms = ArrayXXd::Zero(5000, 2);
  terms.col(1) = ArrayXd::LinSpaced(5000, -699, 0);
  Columns<double> probabilities = ToColumns(terms);
  ConvertToProbabilities(probabilities.view());
  for (Index i = 0; i < terms.rows(); ++i) {
    EXPECT_NEAR(probabilities[1][i] * (1 + std::exp(-terms(i, 1))), 1, 2e-15) << terms(i, 1);
  }
}

TEST_P(KernelTest, SoftmaxHandlesHugeAndNonFiniteTerms) {
  Columns<double> probabilities =
      ToColumns(ArrayXXd{{-1e200, -1e200}, {kNaN, 3}, {-kInfinity, kNaN}});
  Columns<double> log_totals(1, 3);
  ApplySoftmax(probabilities.view(), log_totals[0]);
  ExpectNear(probabilities[0], Eigen::Array3d(0.5, 0, 0));
  ExpectNear(probabilities[1], Eigen::Array3d(0.5, 1, 0));
  EXPECT_EQ(log_totals[0][2], -kInfinity);
  EXPECT_FALSE(ConvertToProbabilities(ToColumns(ArrayXXd{{1, 2}, {-kInfinity, kNaN}}).view()));
}

TEST_P(KernelTest, ParabolasSkipMissingValues) {
  for (const auto [rows, columns] : kSizes) {
    ArrayXXd x = MakeRandomArray(rows, columns, 0.2);
    x.topRows(rows / 2) = MakeRandomArray(rows / 2, columns);
    const ArrayXXd p = MakeRandomArray(columns, 3);
    std::vector<Parabola> parabolas;
    ArrayXd expected = ArrayXd::Zero(rows);
    for (Index j = 0; j < columns; ++j) {
      parabolas.push_back({p(j, 0), p(j, 1), p(j, 2)});
      expected += x.col(j).isNaN().select(0, p(j, 2) - ((x.col(j) - p(j, 0)) * p(j, 1)).square());
    }
    Columns<double> out(1, rows);
    AddParabolas(ToColumns(x).view(0, rows), parabolas, out[0]);
    ExpectNear(out[0], expected);
  }
}

TEST_P(KernelTest, SquaredNormsUseTheLowerTriangle) {
  for (const auto [rows, columns] : kSizes) {
    const ArrayXXd x = MakeRandomArray(rows, columns);
    const ArrayXd mean = MakeRandomArray(columns, 1);
    const Eigen::MatrixXd matrix = MakeRandomArray(columns, columns);
    Columns<double> out(1, rows);
    SubtractSquaredNorms(ToColumns(x).view(0, rows), mean.data(),
                         LowerTriangle(matrix.data(), columns), out[0]);
    const Eigen::MatrixXd lower = matrix.triangularView<Eigen::Lower>();
    const Eigen::MatrixXd residuals = x.rowwise() - mean.transpose();
    ExpectNear(out[0], -residuals.lazyProduct(lower.transpose()).rowwise().squaredNorm());
  }
}

TEST_P(KernelTest, SquaresAreWeightedAndSkipMissingValues) {
  for (const auto [rows, columns] : kSizes) {
    const ArrayXXd x = MakeRandomArray(rows, columns, 0.2);
    const ArrayXd weights = MakeRandomArray(rows, 1).abs();
    const ArrayXd center = MakeRandomArray(columns, 1);
    Columns<double> out(3, columns);
    AddSquares(ToColumns(x).view(0, rows), ToColumns(weights)[0], center.data(), out[0], out[1],
               out[2]);
    const ArrayXXd residuals = x.rowwise() - center.transpose();
    for (int power = 0; power < 3; ++power) {
      const ArrayXXd terms = x.isNaN().select(0, residuals.pow(power).colwise() * weights);
      ExpectNear(out[power], terms.colwise().sum().transpose());
    }
    const ResidualSums sums =
        SumResiduals(x.data(), {weights.data(), weights.data() + rows}, center[0]);
    EXPECT_NEAR(sums.weight, out[0][0], 1e-10);
    EXPECT_NEAR(sums.residuals, out[1][0], 1e-10);
    EXPECT_NEAR(sums.squares, out[2][0], 1e-10);
  }
}

TEST_P(KernelTest, ScatterFillsTheLowerTriangle) {
  for (const auto [rows, columns] : kSizes) {
    const ArrayXXd x = MakeRandomArray(rows, columns);
    const ArrayXd weights = MakeRandomArray(rows, 1).abs();
    const ArrayXd center = MakeRandomArray(columns, 1);
    std::vector<double> sums(columns);
    std::vector<double> scatter(columns * columns);
    AddScatter(ToColumns(x).view(0, rows), ToColumns(weights)[0], center.data(), sums.data(),
               scatter.data());
    const Eigen::MatrixXd residuals = x.rowwise() - center.transpose();
    const Eigen::MatrixXd weighted = residuals.array().colwise() * weights;
    const Eigen::MatrixXd lower =
        weighted.transpose().lazyProduct(residuals).triangularView<Eigen::Lower>();
    ExpectNear(sums.data(), weighted.colwise().sum().transpose());
    ExpectNear(scatter.data(), lower.reshaped());
  }
}

TEST_P(KernelTest, KernelLogSumsIncludeEachCostType) {
  for (const Index size : {2, 33, 300}) {
    const size_t padded = RoundUp(size, kPointPadding);
    ArrayXXd points(padded, 3);
    points << 9 * MakeRandomArray(points.rows(), 1), MakeRandomArray(points.rows(), 1, 0.3),
        MakeRandomArray(points.rows(), 1, 0.3).round();
    ArrayXd log_weights = MakeRandomArray(points.rows(), 1);
    log_weights.tail(points.rows() - size) = -kInfinity;
    const QueryRow query{.numbers = {{points.col(0).data(), 0.3}},
                         .incomplete_numbers = {{points.col(1).data(), -1, 0.7}},
                         .levels = {{points.col(2).data(), 1, 0.2}},
                         .excluded_point = static_cast<size_t>(size - 1)};
    double actual = 0;
    ComputeKernelLogSums({&query, 1}, {WindowShape::kGaussian, 1.5, nullptr},
                         {log_weights.data(), padded}, &actual);

    const ArrayXd costs =
        (points.col(0) - 0.3).square() +
        points.col(1).isNaN().select(0.7, (points.col(1) + 1).square()) +
        points.col(2).isNaN().select(0.2, 1.5 * (points.col(2) != 1).cast<double>());
    const ArrayXd terms = (log_weights - costs).head(size - 1);
    EXPECT_NEAR(actual, terms.maxCoeff() + std::log((terms - terms.maxCoeff()).exp().sum()), 1e-11);
  }
}

TEST_P(KernelTest, LinearTermsSkipMissingValues) {
  for (const auto [rows, columns] : kSizes) {
    const ArrayXXd x = MakeRandomArray(rows, columns, 0.2);
    const ArrayXXd p = MakeRandomArray(columns, 6);
    const ArrayXd mean = MakeRandomArray(columns, 1);
    Columns<double> out(p.cols(), rows);
    std::vector<LinearForm> forms(p.cols());
    for (Index f = 0; f < p.cols(); ++f) forms[f] = {p.col(f).data(), out[f]};
    AddLinearForms(ToColumns(x).view(0, rows), mean.data(), forms);
    for (Index f = 0; f < p.cols(); ++f) {
      const ArrayXXd terms = (x.rowwise() - mean.transpose()).rowwise() * p.col(f).transpose();
      ExpectNear(out[f], x.isNaN().select(0, terms).rowwise().sum());
    }
  }
}

TEST_P(KernelTest, BoundedWindowsSupportProductAndRadialForms) {
  ArrayXXd points(192, 2);
  points << MakeRandomArray(192, 1), MakeRandomArray(192, 1, 0.3);
  const ArrayXd log_weights = MakeRandomArray(192, 1);
  const QueryRow query{.numbers = {{points.col(0).data(), 0.3}},
                       .incomplete_numbers = {{points.col(1).data(), -0.2, 0.7}},
                       .levels = {}};
  const auto is_missing = points.col(1).isNaN();
  const ArrayXd u = (points.col(0) - 0.3).abs();
  const ArrayXd v = is_missing.select(0, (points.col(1) + 0.2).abs());
  const auto expect_result = [&](const PointKernel& kernel, const ArrayXd& windows) {
    double actual = 0;
    ComputeKernelLogSums({&query, 1}, kernel, {log_weights.data(), 192}, &actual);
    EXPECT_NEAR(actual,
                std::log(((log_weights - 0.7 * is_missing.cast<double>()).exp() * windows).sum()),
                1e-12);
  };
  const ArrayXd parabolas = (1 - u.square()).max(0) * (1 - v.square()).max(0);
  expect_result({WindowShape::kRectangular, 0, nullptr}, (u < 1 && v < 1).cast<double>());
  expect_result({WindowShape::kTriangular, 0, nullptr}, (1 - u).max(0) * (1 - v).max(0));
  expect_result({WindowShape::kEpanechnikov, 0, nullptr}, parabolas);
  expect_result({WindowShape::kQuartic, 0, nullptr}, parabolas.square());
  const ArrayXd squares = u.square() + v.square();
  expect_result(
      {WindowShape::kQuartic, 0,
       [](double square, size_t known_count) { return square * static_cast<double>(known_count); }},
      (squares < 1).select((squares * (2 - is_missing.cast<double>())).exp(), 0));
}

TEST_P(KernelTest, BoxDistanceUsesTheNearestPointOrTheMissingCost) {
  const ArrayXXd lows = MakeRandomArray(21, 2);
  const ArrayXXd highs = lows + MakeRandomArray(21, 2).abs();
  const QueryRow query{.numbers = {{nullptr, 0.5, 0, 1}},
                       .incomplete_numbers = {{nullptr, -1, 0.7, 0}},
                       .levels = {}};
  Columns<double> out(1, 21);
  ComputeBoxDistances(query, DistanceMetric::kSquaredEuclidean, ToColumns(lows).view(0, 21),
                      ToColumns(highs).view(0, 21), out[0]);
  ExpectNear(out[0], (lows.col(1).max(0.5).min(highs.col(1)) - 0.5).square() +
                         (lows.col(0).max(-1).min(highs.col(0)) + 1).square().min(0.7));
}

TEST_P(KernelTest, DistancesMatchEachMetric) {
  ArrayXXd points(128, 3);
  points << MakeRandomArray(128, 1).round(), MakeRandomArray(128, 1, 0.3),
      MakeRandomArray(128, 1, 0.3).round();
  const QueryRow query{.numbers = {{points.col(0).data(), 1}},
                       .incomplete_numbers = {{points.col(1).data(), -1, 0.7}},
                       .levels = {{points.col(2).data(), 1, 0.2}}};
  const ArrayXd u = (points.col(0) - 1).abs();
  const ArrayXd v = (points.col(1) + 1).abs();
  const ArrayXd level = points.col(2).isNaN().select(0.2, (points.col(2) != 1).cast<double>());
  const auto apply_missing_cost = [&](const ArrayXd& cost) -> ArrayXd {
    return v.isNaN().select(0.7, cost);
  };
  const auto expect_result = [&](DistanceMetric metric, const ArrayXd& expected) {
    std::array<double, 64> actual{};
    ComputeDistances(query, metric, 64, 64, actual.data());
    ExpectNear(actual.data(), expected.tail(64));
  };
  expect_result(DistanceMetric::kSquaredEuclidean,
                u.square() + apply_missing_cost(v.square()) + level);
  expect_result(DistanceMetric::kManhattan, u + apply_missing_cost(v) + level);
  expect_result(DistanceMetric::kChebyshev, u.max(apply_missing_cost(v)).max(level));
  expect_result(DistanceMetric::kHamming,
                (u != 0).cast<double>() + apply_missing_cost(ArrayXd::Ones(128)) + level);
}

INSTANTIATE_TEST_SUITE_P(EveryTarget, KernelTest,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

}  // namespace
}  // namespace minrisk
