find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()

# Generates the code and compiles nothing, for clang-tidy.
add_custom_target(minrisk_generated_headers)

# Compiles PROTOS into a library: their messages, or with GRPC their services.
function(minrisk_proto_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GRPC" "" "PROTOS")
  set(out ${CMAKE_CURRENT_BINARY_DIR})
  set(suffix pb)
  set(generator --cpp_out=${out})
  if(arg_GRPC)
    set(suffix grpc.pb)
    set(generator --grpc_out=${out} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  foreach(proto IN LISTS arg_PROTOS)
    set(stem ${out}/${proto}.${suffix})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc ${generator} -I. ${proto}.proto
      DEPENDS ${proto}.proto
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    list(APPEND sources ${stem}.cc)
  endforeach()
  add_custom_target(${name}_generated DEPENDS ${sources})
  add_dependencies(minrisk_generated_headers ${name}_generated)
  add_library(${name} STATIC ${sources})
  add_dependencies(${name} ${name}_generated)
  target_include_directories(${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf)
  # Debian's Abseil includes <ciso646>, which holds only a #warning. This is its include guard.
  target_compile_definitions(${name} PUBLIC _GLIBCXX_CISO646)
  # The messages' files cannot share a translation unit: protoc reuses file-local names.
  if(arg_GRPC)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ${MINRISK_UNITY_BUILD})
  endif()
endfunction()

minrisk_proto_library(minrisk_messages PROTOS
  minrisk/v1/density
  minrisk/v1/drift
  minrisk/v1/error
  minrisk/v1/evaluation
  minrisk/v1/inference
  minrisk/v1/model
  minrisk/v1/options
  minrisk/v1/policy
  minrisk/v1/scorecard
  minrisk/v1/table)

# A JSON array of arrays becomes a C++ initializer when its brackets become braces.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS result_columns.json)
file(READ result_columns.json result_columns)
string(JSON max_reasons GET "${result_columns}" max_reasons)
string(JSON column_groups GET "${result_columns}" columns)
string(REPLACE "[" "{" column_groups "${column_groups}")
string(REPLACE "]" "}" column_groups "${column_groups}")
configure_file(result_columns.h.in minrisk/result_columns.h @ONLY)

minrisk_proto_library(minrisk_error_details PROTOS google/rpc/error_details google/rpc/status)

if(MINRISK_BUILD_PROGRAMS)
  find_package(gRPC CONFIG REQUIRED GLOBAL)

  minrisk_proto_library(minrisk_service_messages PROTOS
    grpc/health/v1/health
    inference/open_inference
    minrisk/v1/access
    minrisk/v1/decision_log
    minrisk/v1/registry
    minrisk/v1/training)
  target_link_libraries(minrisk_service_messages PUBLIC minrisk_messages)

  minrisk_proto_library(minrisk_storage_messages PROTOS storage/v1/logged_batch)
  target_link_libraries(minrisk_storage_messages PUBLIC minrisk_messages)

  minrisk_proto_library(minrisk_services GRPC PROTOS
    grpc/health/v1/health
    minrisk/v1/access
    minrisk/v1/decision_log
    minrisk/v1/drift
    minrisk/v1/inference
    minrisk/v1/registry
    minrisk/v1/training)
  target_link_libraries(minrisk_services PUBLIC minrisk_service_messages gRPC::grpc++)
endif()
