# Built only by the target `bench`, which `./dev bench` builds.
if(NOT MINRISK_BUILD_PROGRAMS)
  return()
endif()

add_custom_target(bench)
add_dependencies(bench minrisk minrisk-server)

function(minrisk_bench_program name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${ARGN} minrisk_warnings)
  add_dependencies(bench ${name})
endfunction()

minrisk_bench_program(time-call time_call.cc minrisk_core TBB::tbb)
minrisk_bench_program(time-kernels time_kernels.cc minrisk_kernels hwy::hwy)
minrisk_bench_program(time-train time_train.cc minrisk_core TBB::tbb)
minrisk_bench_program(grpc-load grpc_load.cc minrisk_services absl::synchronization)
minrisk_bench_program(empty-server empty_server.cc minrisk_services absl::synchronization)

# A reference implementation, so it is fully optimized for the host CPU.
minrisk_bench_program(armadillo-em armadillo_em.cc)
target_compile_options(armadillo-em PRIVATE -O3 -march=native)
