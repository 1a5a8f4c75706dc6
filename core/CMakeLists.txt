find_package(absl CONFIG REQUIRED GLOBAL)
find_package(Eigen3 CONFIG REQUIRED GLOBAL)
find_package(FastFloat CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED GLOBAL)
find_package(OpenSSL REQUIRED GLOBAL)
find_package(TBB CONFIG REQUIRED GLOBAL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# The only code with SIMD: compiled once per instruction set, and chosen at run time.
add_library(minrisk_kernels STATIC
  kernels/elementwise.cc
  kernels/missing_values.cc
  kernels/moments.cc
  kernels/pairwise.cc
  kernels/quadratic.cc
  kernels/selection.cc
  kernels/softmax.cc
  kernels/sort.cc)
target_include_directories(minrisk_kernels PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(minrisk_kernels PRIVATE minrisk_warnings hwy::hwy hwy::hwy_contrib)

add_library(minrisk_core STATIC
  analysis/drift.cc
  analysis/drift_counter.cc
  analysis/evaluate.cc
  analysis/model_compatibility.cc
  analysis/model_evaluator.cc
  analysis/policy_compatibility.cc
  analysis/profile_comparison.cc
  analysis/evaluation_record.cc
  analysis/splits.cc
  base/checks.cc
  base/errors.cc
  base/lbfgs.cc
  base/text.cc
  frame/frame.cc
  frame/frame_builder.cc
  models/calibration.cc
  models/families.cc
  models/folds.cc
  models/gaussian/class_gaussians.cc
  models/gaussian/discriminant_family.cc
  models/gaussian/discriminants.cc
  models/gaussian/em.cc
  models/gaussian/gaussian.cc
  models/gaussian/m_step.cc
  models/gaussian/missing_patterns.cc
  models/gaussian/mixture.cc
  models/gaussian/mixture_family.cc
  models/gaussian/mixture_fit.cc
  models/gaussian/mixture_prior.cc
  models/generative/density.cc
  models/generative/scorer.cc
  models/generative/shared_covariance.cc
  models/knn/family.cc
  models/knn/neighbor_index.cc
  models/knn/scorer.cc
  models/knn/tiles.cc
  models/leave_one_out.cc
  models/logistic/family.cc
  models/logistic/scorer.cc
  models/model.cc
  models/model_memory.cc
  models/naive_bayes/bag_of_words.cc
  models/naive_bayes/family.cc
  models/naive_bayes/histogram.cc
  models/naive_bayes/product.cc
  models/novelty_model.cc
  models/parzen/bandwidths.cc
  models/parzen/density.cc
  models/parzen/family.cc
  models/parzen/point_set.cc
  models/parzen/stored_rows.cc
  models/parzen/window.cc
  models/scorecard/basis.cc
  models/scorecard/bins.cc
  models/scorecard/booster.cc
  models/scorecard/family.cc
  models/scorecard/fit.cc
  models/scorecard/lookup.cc
  models/scorecard/scorer.cc
  models/scorecard/search.cc
  models/scorecard/smooth.cc
  models/scorecard/tables.cc
  models/scorecard/tree.cc
  models/scorecard/tree_builder.cc
  models/scorecard/cross_validator.cc
  models/scorer.cc
  pipeline/densities.cc
  pipeline/explanations.cc
  pipeline/pipeline.cc
  pipeline/row_scorer.cc
  policy/action_ranges.cc
  policy/action_selector.cc
  policy/policy.cc
  policy/reasons.cc
  policy/sources.cc
  schema/canonical_order.cc
  schema/cell.cc
  schema/column_reader.cc
  schema/dates.cc
  schema/encoder.cc
  schema/field.cc
  schema/identifiers.cc
  schema/levels.cc
  schema/locale_numbers.cc
  schema/number_map.cc
  schema/quantiles.cc
  schema/rare_values.cc
  schema/rows.cc
  schema/training_set.cc
  schema/training_table.cc
  schema/type_heuristics.cc
  schema/type_inference.cc
  schema/units.cc
  schema/words.cc
  training/candidate_configs.cc
  training/candidate_trainer.cc
  training/memory_estimate.cc
  training/metrics.cc
  training/options.cc
  training/policy_loss_evaluator.cc
  training/score_profile.cc
  training/selection.cc
  training/summary.cc
  training/train.cc
  wire/decisions.cc
  wire/densities.cc
  wire/explanations.cc
  wire/frames.cc
  wire/sampling.cc)
target_link_libraries(minrisk_core
  PUBLIC minrisk_kernels minrisk_messages absl::flat_hash_map absl::flat_hash_set
         absl::function_ref absl::inlined_vector absl::statusor absl::strings TBB::tbb
  PRIVATE minrisk_error_details minrisk_warnings absl::str_format absl::time OpenSSL::Crypto
          PkgConfig::utf8proc $<BUILD_INTERFACE:Eigen3::Eigen>
          $<BUILD_INTERFACE:FastFloat::fast_float>)
minrisk_enable_unity_build(minrisk_core)
