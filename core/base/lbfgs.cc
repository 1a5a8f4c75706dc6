#include "core/base/lbfgs.h"

#include <Eigen/Core>
#include <deque>

#include "core/base/status_macros.h"

namespace minrisk {
namespace {

constexpr size_t kLbfgsHistorySize = 10;
constexpr int kMaxStepHalvings = 40;

// A step must achieve this fraction of the decrease that the gradient predicts.
constexpr double kArmijoCoefficient = 1e-4;

struct SearchPoint {
  Eigen::VectorXd x;
  Eigen::VectorXd gradient;
  double value = 0;

  absl::Status EvaluateObjective(const Objective& objective) {
    const auto size = static_cast<size_t>(x.size());
    gradient.resize(x.size());
    ASSIGN_OR_RETURN(value, objective({x.data(), size}, {gradient.data(), size}));
    return absl::OkStatus();
  }
};

// The changes in `x` and in the gradient over one step, and their dot product.
struct CorrectionPair {
  Eigen::VectorXd x_delta;
  Eigen::VectorXd gradient_delta;
  double product;
};

// Multiplies `step` by the inverse Hessian estimated from `history`, with the two-loop recursion.
Eigen::VectorXd ComputeQuasiNewtonStep(const std::deque<CorrectionPair>& history,
                                       const Eigen::VectorXd& inverse_curvatures,
                                       Eigen::VectorXd step) {
  std::vector<double> alphas(history.size());
  for (size_t i = history.size(); i-- > 0;) {
    alphas[i] = history[i].x_delta.dot(step) / history[i].product;
    step -= alphas[i] * history[i].gradient_delta;
  }
  step.array() *= inverse_curvatures.array();
  if (!history.empty()) {
    step *=
        history.back().product / history.back().gradient_delta.cwiseAbs2().dot(inverse_curvatures);
  }
  for (size_t i = 0; i < history.size(); ++i) {
    step +=
        (alphas[i] - history[i].gradient_delta.dot(step) / history[i].product) * history[i].x_delta;
  }
  return step;
}

}  // namespace

absl::Status MinimizeByLbfgs(const Objective& objective, const LbfgsOptions& options,
                             std::vector<double>& x) {
  const Eigen::VectorXd inverse_curvatures =
      Eigen::VectorXd::Map(options.curvatures.data(), std::ssize(x)).cwiseInverse();
  SearchPoint current{Eigen::VectorXd::Map(x.data(), std::ssize(x)), {}};
  RETURN_IF_ERROR(current.EvaluateObjective(objective));
  std::deque<CorrectionPair> history;
  SearchPoint next;
  for (int iteration = 0; iteration < options.max_iterations; ++iteration) {
    Eigen::VectorXd step = ComputeQuasiNewtonStep(history, inverse_curvatures, current.gradient);
    if (step.dot(current.gradient) <= options.tolerance * current.value) break;
    bool has_decreased = false;
    for (int halvings = 0; halvings < kMaxStepHalvings && !has_decreased; ++halvings, step /= 2) {
      next.x = current.x - step;
      RETURN_IF_ERROR(next.EvaluateObjective(objective));
      has_decreased = next.value <= current.value - kArmijoCoefficient * step.dot(current.gradient);
    }
    if (!has_decreased) break;
    CorrectionPair correction{next.x - current.x, next.gradient - current.gradient, 0};
    correction.product = correction.x_delta.dot(correction.gradient_delta);
    if (correction.product > 0) history.push_back(std::move(correction));
    if (history.size() > kLbfgsHistorySize) history.pop_front();
    std::swap(current, next);
  }
  x.assign(current.x.begin(), current.x.end());
  return absl::OkStatus();
}

}  // namespace minrisk
