#include "core/kernels/softmax.h"

#include <limits>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/softmax.cc"
#include "hwy/foreach_target.h"
#include "core/kernels/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace minrisk::HWY_NAMESPACE {
namespace {

template <typename T>
HWY_INLINE Vector FindMaxTerm(ColumnsView<T> terms, size_t i) {
  Vector max_term = BroadcastValue(-std::numeric_limits<double>::infinity());
  for (size_t k = 0; k < terms.count; ++k) {
    const Vector term = LoadVector(terms[k] + i);
    max_term = hn::IfThenElse(hn::Gt(term, max_term), term, max_term);
  }
  return max_term;
}

// The maximum term alone adds 1 to `sum`, so this changes only rows with no finite term.
HWY_INLINE Vector ClampMinToOne(Vector sum) { return hn::Max(sum, BroadcastValue(1)); }

// NormalizeTerms for two terms, which need only one exponential.
HWY_INLINE Vector NormalizeTwoTerms(double* first, double* second, Vector max_term) {
  const Vector a = LoadVector(first), b = LoadVector(second);
  const Vector ratio = ComputeExpOrZero(hn::Neg(hn::Abs(hn::Sub(a, b))));
  const Vector sum = hn::Add(ratio, BroadcastValue(1));
  const auto has_terms = hn::IsFinite(max_term);
  const Vector max_probability = hn::IfThenElseZero(has_terms, hn::Div(BroadcastValue(1), sum));
  const Vector min_probability = hn::Mul(ratio, max_probability);
  StoreVector(hn::IfThenElse(hn::Eq(a, max_term), max_probability, min_probability), first);
  StoreVector(hn::IfThenElse(hn::Eq(b, max_term), max_probability, min_probability), second);
  return hn::IfThenElseZero(has_terms, sum);
}

// Converts a vector of rows to probabilities, and returns their sum of exp(term - max_term).
HWY_INLINE Vector NormalizeTerms(ColumnsView<double> terms, size_t i, Vector max_term) {
  if (terms.count == 2) return NormalizeTwoTerms(terms[0] + i, terms[1] + i, max_term);
  Vector sum = MakeZeros();
  for (size_t k = 0; k < terms.count; ++k) {
    const Vector exponential = ComputeExpOrZero(hn::Sub(LoadVector(terms[k] + i), max_term));
    StoreVector(exponential, terms[k] + i);
    sum = hn::Add(sum, exponential);
  }
  const Vector inverse = hn::Div(BroadcastValue(1), ClampMinToOne(sum));
  for (size_t k = 0; k < terms.count; ++k)
    StoreVector(hn::Mul(LoadVector(terms[k] + i), inverse), terms[k] + i);
  return sum;
}

}  // namespace

void ApplySoftmax(ColumnsView<double> terms, double* log_totals) {
  for (size_t i = 0; i < terms.rows; i += CountLanes()) {
    const Vector max_term = FindMaxTerm(terms, i);
    StoreVector(
        hn::Add(max_term, hn::Log(kDoubles, ClampMinToOne(NormalizeTerms(terms, i, max_term)))),
        log_totals + i);
  }
}

bool ConvertToProbabilities(ColumnsView<double> terms) {
  Vector min_sum = BroadcastValue(1);
  for (size_t i = 0; i < terms.rows; i += CountLanes()) {
    min_sum = hn::Min(min_sum, NormalizeTerms(terms, i, FindMaxTerm(terms, i)));
  }
  return hn::AllTrue(kDoubles, hn::Gt(min_sum, MakeZeros()));
}

void AddLogTotals(ColumnsView<const double> terms, double* out) {
  for (size_t i = 0; i < terms.rows; i += CountLanes()) {
    const Vector max_term = FindMaxTerm(terms, i);
    Vector sum = MakeZeros();
    for (size_t k = 0; k < terms.count; ++k) {
      sum = hn::Add(sum, ComputeExpOrZero(hn::Sub(LoadVector(terms[k] + i), max_term)));
    }
    AddToMemory(hn::Add(max_term, hn::Log(kDoubles, ClampMinToOne(sum))), out + i);
  }
}

}  // namespace minrisk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace minrisk {

HWY_EXPORT(AddLogTotals);
HWY_EXPORT(ApplySoftmax);
HWY_EXPORT(ConvertToProbabilities);

bool ConvertToProbabilities(ColumnsView<double> terms) {
  return HWY_DYNAMIC_DISPATCH(ConvertToProbabilities)(terms);
}

void AddLogTotals(ColumnsView<const double> terms, double* out) {
  HWY_DYNAMIC_DISPATCH(AddLogTotals)(terms, out);
}

void ApplySoftmax(ColumnsView<double> terms, double* log_totals) {
  HWY_DYNAMIC_DISPATCH(ApplySoftmax)(terms, log_totals);
}

}  // namespace minrisk
#endif
