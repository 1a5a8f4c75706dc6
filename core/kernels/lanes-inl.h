// SIMD helpers shared by all kernels. Highway includes this file once per instruction set.
#if defined(MINRISK_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MINRISK_LANES_INL_H
#undef MINRISK_LANES_INL_H
#else
#define MINRISK_LANES_INL_H
#endif

#include <numbers>

#include "core/base/columns.h"
// clang-format off
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace minrisk::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Two vectors fit in a column's padding.
inline constexpr size_t kMaxLanes = kPadding / 2;
using Doubles = hn::CappedTag<double, kMaxLanes>;
using Vector = hn::Vec<Doubles>;
inline constexpr Doubles kDoubles;

HWY_INLINE size_t CountLanes() { return hn::Lanes(kDoubles); }
HWY_INLINE Vector MakeZeros() { return hn::Zero(kDoubles); }
HWY_INLINE Vector BroadcastValue(double value) { return hn::Set(kDoubles, value); }
HWY_INLINE Vector LoadVector(const double* from) { return hn::LoadU(kDoubles, from); }
HWY_INLINE void StoreVector(Vector values, double* to) { hn::StoreU(values, kDoubles, to); }
HWY_INLINE void AddToMemory(Vector values, double* to) {
  StoreVector(hn::Add(LoadVector(to), values), to);
}
HWY_INLINE double SumLanes(Vector values) { return hn::GetLane(hn::SumOfLanes(kDoubles, values)); }

// sum_a += factor * a, and likewise for b.
HWY_INLINE void AddProducts(Vector factor, Vector a, Vector b, Vector& sum_a, Vector& sum_b) {
  sum_a = hn::MulAdd(factor, a, sum_a);
  sum_b = hn::MulAdd(factor, b, sum_b);
}

// Returns exp(x) for x <= 0, but 0 for NaN and where the result would be a slow subnormal. That
// range costs half as much as Highway's Exp: with x = n log 2 + r, it is the Taylor series in r,
// with n added to the exponent bits. The error is a few ULP.
HWY_INLINE Vector ComputeExpOrZero(Vector x) {
  // Adding this constant rounds to an integer, which is left in the low mantissa bits.
  const Vector rounding_constant = BroadcastValue(0x1.8p52);
  const Vector rounded = hn::MulAdd(x, BroadcastValue(std::numbers::log2e), rounding_constant);
  const Vector n = hn::Sub(rounded, rounding_constant);
  // NOLINTNEXTLINE(modernize-use-std-numbers): log 2, truncated so that products are exact.
  const Vector partial_remainder = hn::NegMulAdd(n, BroadcastValue(0x1.62e42feep-1), x);
  const Vector r = hn::NegMulAdd(n, BroadcastValue(0x1.a39ef35793c76p-33), partial_remainder);
  const Vector r2 = hn::Mul(r, r);
  const Vector r4 = hn::Mul(r2, r2);
  // Sums the terms from r^k / k! to r^(k+3) / (k+3)!, divided by r^k.
  const auto sum_four_terms = [&](double k, double factorial) HWY_ATTR {
    const double a = 1 / factorial;
    const double b = a / (k + 1);
    const double c = b / (k + 2);
    const double d = c / (k + 3);
    return hn::MulAdd(hn::MulAdd(r, BroadcastValue(d), BroadcastValue(c)), r2,
                      hn::MulAdd(r, BroadcastValue(b), BroadcastValue(a)));
  };
  const Vector tail = hn::MulAdd(hn::MulAdd(sum_four_terms(9, 362'880), r4, sum_four_terms(5, 120)),
                                 r4, sum_four_terms(1, 1));
  const hn::RebindToUnsigned<Doubles> bits;
  const auto scaled = hn::Add(hn::BitCast(bits, hn::MulAdd(tail, r, BroadcastValue(1))),
                              hn::ShiftLeft<52>(hn::BitCast(bits, rounded)));
  return hn::IfThenElseZero(hn::Gt(x, BroadcastValue(-700)), hn::BitCast(kDoubles, scaled));
}

}  // namespace minrisk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
