#include "core/models/gaussian/em.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "core/base/errors.h"
#include "core/base/status_macros.h"
#include "core/kernels/softmax.h"
#include "core/models/gaussian/m_step.h"
#include "tbb/blocked_range.h"
#include "tbb/parallel_reduce.h"

namespace minrisk {
namespace {

constexpr size_t kBlocksPerTask = 8;
constexpr absl::string_view kRemedy = " Set shrinkage or ridge above 0, or omit textbook.";

// The E-step, in the form that tbb::parallel_deterministic_reduce takes.
class ExpectationStep {
 public:
  // Known classes need no densities, and get a log-likelihood only if `scored` is true.
  ExpectationStep(const MixtureProblem& problem, const Mixture& mixture, bool scored)
      : problem_(problem), mixture_(mixture), scored_(scored) {
    const std::vector<double> zeros(problem.layout.numeric_count);
    const std::vector<double> ridge(problem.layout.numeric_count, problem.prior.ridge);
    for (size_t k = 0; k < mixture.size(); ++k) {
      const Gaussian& gaussian = mixture.gaussian(k);
      sums_.emplace_back(problem.layout, gaussian.is_full());
      ridge_penalties_.push_back(gaussian.ComputeMeanLogDensity(zeros) -
                                 gaussian.ComputeMeanLogDensity(ridge));
    }
  }
  ExpectationStep(const ExpectationStep& other, tbb::split /*unused*/)
      : ExpectationStep(other.problem_, other.mixture_, other.scored_) {}

  void RunStep() {
    // Sizes the grain so that each known class gets about one block of rows per task.
    const size_t grain = std::max(kBlocksPerTask, 2 * problem_.known_classes.names.size());
    tbb::parallel_deterministic_reduce(
        tbb::blocked_range<size_t>(0, problem_.rows.rows.block_count(), grain), *this);
  }

  void operator()(const tbb::blocked_range<size_t>& blocks) {
    if (problem_.known_classes.empty()) {
      for (size_t b = blocks.begin(); b < blocks.end(); ++b) AddBlock(problem_.rows.rows.block(b));
      return;
    }
    std::vector<RowSelection> members(sums_.size());
    const size_t end = std::min(blocks.end() * kBlockRows, problem_.rows.size());
    for (size_t row = blocks.begin() * kBlockRows; row < end; ++row) {
      members[problem_.known_classes.labels[row]].AddRow(row, problem_.rows.weights[row]);
    }
    for (size_t k = 0; k < members.size(); ++k) AddMembers(k, std::move(members[k]));
  }

  void join(const ExpectationStep& other) {
    log_likelihood_ += other.log_likelihood_;
    for (size_t k = 0; k < sums_.size(); ++k) sums_[k].AddSums(other.sums_[k]);
  }

  double log_likelihood() const { return log_likelihood_; }
  std::span<const ComponentSums> sums() const { return sums_; }

 private:
  // Hard assignment: sets all but each row's largest entry of `terms` to minus infinity.
  static void AssignToBestComponent(Columns<double>& terms) {
    for (size_t i = 0; i < terms.rows(); ++i) {
      size_t best = 0;
      for (size_t k = 1; k < terms.count(); ++k) {
        if (terms[k][i] > terms[best][i]) best = k;
      }
      for (size_t k = 0; k < terms.count(); ++k) {
        if (k != best) terms[k][i] = -std::numeric_limits<double>::infinity();
      }
    }
  }

  void AddBlock(const RowBlock& rows) {
    const double* weights = &problem_.rows.weights[rows.first];
    const MissingPatterns missing = mixture_.FindMissingPatterns(rows);
    Columns<double> responsibilities = mixture_.ComputeLogTerms(rows, missing);
    for (size_t k = 0; k < sums_.size() && problem_.prior.ridge > 0; ++k) {
      for (size_t i = 0; i < rows.size(); ++i) responsibilities[k][i] -= ridge_penalties_[k];
    }
    if (problem_.method == v1::METHOD_KMEANS) AssignToBestComponent(responsibilities);
    std::array<double, kBlockRows> log_densities;
    ApplySoftmax(responsibilities.view(), log_densities.data());
    log_likelihood_ +=
        std::inner_product(weights, weights + rows.size(), log_densities.data(), 0.0);
    std::array<double, kBlockRows> weighted{};
    for (size_t k = 0; k < sums_.size(); ++k) {
      std::transform(weights, weights + rows.size(), responsibilities[k], weighted.data(),
                     std::multiplies());
      sums_[k].AddRows(mixture_.gaussian(k), rows, missing, weighted.data());
    }
  }

  // Accumulates the rows `members`, which belong to component `k`.
  void AddMembers(size_t k, RowSelection members) {
    const EncodedRows member_rows = problem_.rows.rows.GatherRows(members.rows);
    members.weights.resize(RoundUp(member_rows.size(), kPadding));
    for (size_t b = 0; b < member_rows.block_count(); ++b) {
      const RowBlock rows = member_rows.block(b);
      const double* const weights = &members.weights[rows.first];
      const MissingPatterns missing = mixture_.FindMissingPatterns(rows);
      sums_[k].AddRows(mixture_.gaussian(k), rows, missing, weights);
      if (!scored_) continue;
      std::array<double, kBlockRows> terms;
      terms.fill(-ridge_penalties_[k]);
      mixture_.AddLogTerm(k, rows, missing, terms.data());
      log_likelihood_ += std::inner_product(weights, weights + rows.size(), terms.data(), 0.0);
    }
  }

  const MixtureProblem& problem_;
  const Mixture& mixture_;
  bool scored_;
  // A ridge equals an M-step on rows with added noise of variance `ridge`. Per component, the
  // resulting decrease in each row's log density.
  std::vector<double> ridge_penalties_;
  double log_likelihood_ = 0;
  std::vector<ComponentSums> sums_;
};

// Prepends the class name of component `k` to `error`, if that class has its own covariance.
absl::Status PrependComponentClass(const MixtureProblem& problem, int k,
                                   const absl::Status& error) {
  if (problem.known_classes.empty() || problem.pools_covariance()) return error;
  return PrependLocation("class " + QuoteText(problem.known_classes.names[k]), error);
}

}  // namespace

absl::StatusOr<Mixture> LoadFittedMixture(const v1::Mixture& serialized,
                                          const MixtureProblem& problem) {
  const auto size = static_cast<int>(problem.layout.numeric_count);
  const bool has_many_components =
      serialized.components_size() > 1 && problem.known_classes.empty();
  for (int k = 0; k < serialized.components_size(); ++k) {
    const v1::Component& component = serialized.components(k);
    for (int j = 0; j < size && problem.prior.shrinkage + problem.prior.ridge == 0; ++j) {
      const double variance = component.covariance().empty() ? component.variances(j)
                                                             : component.covariance(j * size + j);
      if (variance > 1e-14 * problem.prior.variances[j]) continue;
      return PrependComponentClass(
          problem, k,
          InvalidArgumentError("column ", QuoteText(problem.layout.GetNumericColumnName(j)),
                               " has no variance", has_many_components ? " in one component." : ".",
                               kRemedy));
    }
  }
  absl::StatusOr<Mixture> mixture = Mixture::LoadFromProto(serialized, problem.layout);
  if (mixture.ok()) return mixture;
  int k = 0;
  while (k + 1 < serialized.components_size() &&
         Gaussian::LoadFromProto(serialized.components(k), size).ok())
    ++k;
  return PrependComponentClass(
      problem, k,
      InvalidArgumentError(
          "the covariance is singular: some columns are collinear, or rows are too few.", kRemedy));
}

absl::StatusOr<v1::Mixture> RunEmStep(const MixtureProblem& problem, v1::Mixture start,
                                      const Progress& progress) {
  RETURN_IF_ERROR(progress.ReportFraction(0));
  ASSIGN_OR_RETURN(const Mixture mixture, LoadFittedMixture(start, problem));
  ExpectationStep expectation(problem, mixture, /*scored=*/false);
  expectation.RunStep();
  return RunMStep(problem, std::move(start), expectation.sums());
}

absl::StatusOr<MixtureFit> RunEm(const MixtureProblem& problem, v1::Mixture start,
                                 const Progress& progress) {
  const double total = problem.rows.total_weight();
  MixtureFit fit;
  fit.mixture = std::move(start);
  for (int iteration = 0;; ++iteration) {
    RETURN_IF_ERROR(progress.ReportFraction(1.0 * iteration / problem.max_iterations));
    ASSIGN_OR_RETURN(const Mixture mixture, LoadFittedMixture(fit.mixture, problem));
    ExpectationStep expectation(problem, mixture, /*scored=*/true);
    expectation.RunStep();
    fit.log_likelihood = expectation.log_likelihood();
    const double objective =
        (fit.log_likelihood + ComputeLogPrior(problem, fit.mixture, mixture)) / total;
    fit.converged = !fit.trace.empty() && objective - fit.trace.back() < problem.tolerance;
    fit.trace.push_back(objective);
    if (fit.converged || iteration == problem.max_iterations) return fit;
    fit.mixture = RunMStep(problem, std::move(fit.mixture), expectation.sums());
    // Dropping a component removes its prior term from the objective, so the trace restarts.
    if (static_cast<size_t>(fit.mixture.components_size()) < mixture.size()) fit.trace.clear();
  }
}

}  // namespace minrisk
