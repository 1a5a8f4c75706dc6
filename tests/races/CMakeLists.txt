# Defined in every build, so that clang-tidy has its compile flags.
add_library(grpc_tsan_annotations OBJECT EXCLUDE_FROM_ALL grpc_tsan_annotations.cc)
target_compile_options(grpc_tsan_annotations PRIVATE -fno-access-control)
target_link_libraries(grpc_tsan_annotations PRIVATE
  absl::status gRPC::grpc++ minrisk_messages minrisk_warnings)
if(NOT MINRISK_THREAD_SANITIZER)
  return()
endif()

# Protobuf's maps change their layout if __SANITIZE_THREAD__ is defined; Debian's build lacks it.
set(tsan_flags -O1 -g1 -fsanitize=thread -Wno-tsan -U__SANITIZE_THREAD__)
foreach(target minrisk_service_layer minrisk_http minrisk-server)
  target_compile_options(${target} PRIVATE ${tsan_flags})
endforeach()
# All other shared state in the core is immutable, so the other sources are not instrumented.
set_property(SOURCE ${PROJECT_SOURCE_DIR}/core/analysis/drift_counter.cc
  TARGET_DIRECTORY minrisk_core PROPERTY COMPILE_OPTIONS ${tsan_flags})
target_link_options(minrisk_core INTERFACE -fsanitize=thread)
target_link_libraries(minrisk-server PRIVATE grpc_tsan_annotations)
# The compiler's directories hold the sanitizer's runtime.
set_property(TARGET minrisk-server APPEND PROPERTY INSTALL_RPATH ${CMAKE_BUILD_RPATH})
