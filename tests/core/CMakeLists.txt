find_package(rapidcheck CONFIG REQUIRED)

minrisk_test(core_test
  SOURCES
    calibration_test.cc
    decision_test.cc
    densities_test.cc
    evaluation_test.cc
    explanation_test.cc
    extreme_values_test.cc
    fitting_test.cc
    invariance_test.cc
    kernels_test.cc
    memory_test.cc
    model_test.cc
    scorecard_fit_test.cc
    scorecard_scorer_test.cc
    fast_paths_test.cc
    support.cc
    table_test.cc
  LIBRARIES minrisk_core minrisk_error_details Eigen3::Eigen hwy::hwy rapidcheck)
