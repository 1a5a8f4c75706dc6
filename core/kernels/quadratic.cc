#include "core/kernels/quadratic.h"

#include <vector>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/quadratic.cc"
#include "hwy/foreach_target.h"
#include "core/kernels/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace minrisk::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector StandardizeCell(Vector cell, const Parabola& parabola) {
  return hn::Mul(hn::Sub(cell, BroadcastValue(parabola.mean)), BroadcastValue(parabola.factor));
}

// Adds `parabolas` for four vectors of rows at a time, up to the first missing value. Returns the
// number of rows processed. Its rounding is identical to that of the path for missing values.
size_t AddParabolasUntilMissing(ColumnsView<const double> x, std::span<const Parabola> parabolas,
                                double* out) {
  const size_t lanes = CountLanes();
  if (x.rows < 4 * lanes) return 0;
  double offsets = 0;
  for (const Parabola& parabola : parabolas) offsets += parabola.offset;
  size_t i = 0;
  for (; i + 4 * lanes <= x.rows; i += 4 * lanes) {
    Vector s0 = MakeZeros(), s1 = s0, s2 = s0, s3 = s0;
    for (size_t j = 0; j < x.count; ++j) {
      const auto add = [&](size_t k, Vector sum) HWY_ATTR {
        const Vector z = StandardizeCell(LoadVector(x[j] + i + k * lanes), parabolas[j]);
        return hn::MulAdd(z, z, sum);
      };
      s0 = add(0, s0);
      s1 = add(1, s1);
      s2 = add(2, s2);
      s3 = add(3, s3);
    }
    if (!hn::AllFalse(kDoubles, hn::IsNaN(hn::Add(hn::Add(s0, s1), hn::Add(s2, s3))))) break;
    AddToMemory(hn::Sub(BroadcastValue(offsets), s0), out + i);
    AddToMemory(hn::Sub(BroadcastValue(offsets), s1), out + i + lanes);
    AddToMemory(hn::Sub(BroadcastValue(offsets), s2), out + i + 2 * lanes);
    AddToMemory(hn::Sub(BroadcastValue(offsets), s3), out + i + 3 * lanes);
  }
  return i;
}

HWY_INLINE Vector LoadResidualOrZero(const double* cells, double mean) {
  const Vector cell = LoadVector(cells);
  return hn::IfThenZeroElse(hn::IsNaN(cell), hn::Sub(cell, BroadcastValue(mean)));
}

// Evaluates `Count` (1 or 4) forms on two vectors of rows at a time.
template <size_t Count>
HWY_FLATTEN void AddForms(ColumnsView<const double> x, const double* mean,
                          const LinearForm* forms) {
  const size_t lanes = CountLanes();
  for (size_t i = 0; i < x.rows; i += 2 * lanes) {
    Vector a0 = MakeZeros(), a1 = a0, a2 = a0, a3 = a0, b0 = a0, b1 = a0, b2 = a0, b3 = a0;
    const auto each_form = [&](const auto& visit) HWY_ATTR {
      visit(forms[0], a0, b0);
      if constexpr (Count == 4) {
        visit(forms[1], a1, b1);
        visit(forms[2], a2, b2);
        visit(forms[3], a3, b3);
      }
    };
    for (size_t j = 0; j < x.count; ++j) {
      const Vector a = LoadResidualOrZero(x[j] + i, mean[j]);
      const Vector b = LoadResidualOrZero(x[j] + i + lanes, mean[j]);
      each_form([&](const LinearForm& form, Vector& sum_a, Vector& sum_b) HWY_ATTR {
        AddProducts(BroadcastValue(form.coefficients[j]), a, b, sum_a, sum_b);
      });
    }
    each_form([&](const LinearForm& form, Vector sum_a, Vector sum_b) HWY_ATTR {
      AddToMemory(sum_a, form.out + i);
      AddToMemory(sum_b, form.out + i + lanes);
    });
  }
}

}  // namespace

void AddParabolas(ColumnsView<const double> x, std::span<const Parabola> parabolas, double* out) {
  const size_t lanes = CountLanes();
  for (size_t i = AddParabolasUntilMissing(x, parabolas, out); i < x.rows; i += 2 * lanes) {
    Vector offsets_a = MakeZeros(), offsets_b = MakeZeros(), squares_a = MakeZeros(),
           squares_b = MakeZeros();
    for (size_t j = 0; j < x.count; ++j) {
      const auto add = [&](Vector cell, Vector& offsets, Vector& squares) HWY_ATTR {
        const auto is_present = hn::Eq(cell, cell);
        const Vector z = hn::IfThenElseZero(is_present, StandardizeCell(cell, parabolas[j]));
        offsets = hn::IfThenElse(is_present, hn::Add(offsets, BroadcastValue(parabolas[j].offset)),
                                 offsets);
        squares = hn::MulAdd(z, z, squares);
      };
      add(LoadVector(x[j] + i), offsets_a, squares_a);
      add(LoadVector(x[j] + i + lanes), offsets_b, squares_b);
    }
    AddToMemory(hn::Sub(offsets_a, squares_a), out + i);
    AddToMemory(hn::Sub(offsets_b, squares_b), out + i + lanes);
  }
}

void AddLinearForms(ColumnsView<const double> x, const double* mean,
                    std::span<const LinearForm> forms) {
  size_t f = 0;
  for (; f + 4 <= forms.size(); f += 4) AddForms<4>(x, mean, &forms[f]);
  for (; f < forms.size(); ++f) AddForms<1>(x, mean, &forms[f]);
}

// Processes two vectors of rows and four rows of `triangle` at once, which fills the registers.
HWY_FLATTEN void SubtractSquaredNorms(ColumnsView<const double> x, const double* mean,
                                      const LowerTriangle& triangle, double* out) {
  const size_t lanes = CountLanes();
  const size_t padded = RoundUp(x.count, LowerTriangle::kPanelRows);
  Columns<double> residuals(padded, 2 * lanes);
  for (size_t i = 0; i < x.rows; i += 2 * lanes) {
    for (size_t j = 0; j < x.count; ++j) {
      StoreVector(hn::Sub(LoadVector(x[j] + i), BroadcastValue(mean[j])), residuals[j]);
      StoreVector(hn::Sub(LoadVector(x[j] + i + lanes), BroadcastValue(mean[j])),
                  residuals[j] + lanes);
    }
    Vector out_a = LoadVector(out + i);
    Vector out_b = LoadVector(out + i + lanes);
    const double* entry = triangle.panels();
    for (size_t width = LowerTriangle::kPanelRows; width <= padded;
         width += LowerTriangle::kPanelRows) {
      Vector a0 = MakeZeros(), a1 = a0, a2 = a0, a3 = a0, b0 = a0, b1 = a0, b2 = a0, b3 = a0;
      // Adds column `j` from row `top` of the panel on. The entries above the diagonal are zero.
      const auto add_column = [&](size_t j, size_t top) HWY_ATTR {
        const Vector a = LoadVector(residuals[j]);
        const Vector b = LoadVector(residuals[j] + lanes);
        if (top < 1) AddProducts(BroadcastValue(entry[0]), a, b, a0, b0);
        if (top < 2) AddProducts(BroadcastValue(entry[1]), a, b, a1, b1);
        if (top < 3) AddProducts(BroadcastValue(entry[2]), a, b, a2, b2);
        AddProducts(BroadcastValue(entry[3]), a, b, a3, b3);
        entry += LowerTriangle::kPanelRows;
      };
      for (size_t j = 0; j + 3 < width; ++j) add_column(j, 0);
      add_column(width - 3, 1);
      add_column(width - 2, 2);
      add_column(width - 1, 3);
      out_a = hn::NegMulAdd(a0, a0, hn::NegMulAdd(a1, a1, out_a));
      out_a = hn::NegMulAdd(a2, a2, hn::NegMulAdd(a3, a3, out_a));
      out_b = hn::NegMulAdd(b0, b0, hn::NegMulAdd(b1, b1, out_b));
      out_b = hn::NegMulAdd(b2, b2, hn::NegMulAdd(b3, b3, out_b));
    }
    StoreVector(out_a, out + i);
    StoreVector(out_b, out + i + lanes);
  }
}

}  // namespace minrisk::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace minrisk {

HWY_EXPORT(AddLinearForms);
HWY_EXPORT(AddParabolas);
HWY_EXPORT(SubtractSquaredNorms);

LowerTriangle::LowerTriangle(const double* matrix, size_t size) {
  for (size_t top = 0; top < size; top += kPanelRows) {
    for (size_t column = 0; column < top + kPanelRows; ++column) {
      for (size_t row = top; row < top + kPanelRows; ++row) {
        panels_.push_back(row < size && column <= row ? matrix[column * size + row] : 0);
      }
    }
  }
}

void AddParabolas(ColumnsView<const double> x, std::span<const Parabola> parabolas, double* out) {
  HWY_DYNAMIC_DISPATCH(AddParabolas)(x, parabolas, out);
}

void AddLinearForms(ColumnsView<const double> x, const double* mean,
                    std::span<const LinearForm> forms) {
  HWY_DYNAMIC_DISPATCH(AddLinearForms)(x, mean, forms);
}

void SubtractSquaredNorms(ColumnsView<const double> x, const double* mean,
                          const LowerTriangle& triangle, double* out) {
  HWY_DYNAMIC_DISPATCH(SubtractSquaredNorms)(x, mean, triangle, out);
}

}  // namespace minrisk
#endif
