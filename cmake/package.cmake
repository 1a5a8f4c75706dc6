# Rules for `cmake --install` and `cpack`: the programs, and the libraries as a CMake package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(libraries core kernels messages error_details warnings)
set(public_headers core/base/progress.h core/decision/answer.h core/models/model.h core/policy/policy.h)
if(MINRISK_BUILD_PROGRAMS)
  list(APPEND libraries client service_messages services)
  list(APPEND public_headers client/cpp/client.h client/cpp/options.h)
  install(TARGETS minrisk minrisk-server COMPONENT programs)
  minrisk_bundle_runtime(minrisk minrisk-server)
  # OPTIONAL, because the container image's build context holds only sources.
  install(FILES deploy/systemd/minrisk.service DESTINATION lib/systemd/system COMPONENT programs
    OPTIONAL)
  install(DIRECTORY docs examples proto DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT programs
    OPTIONAL PATTERN __pycache__ EXCLUDE)
  install(FILES CHANGELOG.md README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT programs
    OPTIONAL)
endif()

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/minrisk)
foreach(name IN LISTS libraries)
  add_library(minrisk::${name} ALIAS minrisk_${name})
  set_target_properties(minrisk_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(minrisk_${name} INTERFACE cxx_std_23)
  install(TARGETS minrisk_${name} EXPORT minrisk-targets COMPONENT libraries
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${headers})
endforeach()
foreach(header IN LISTS public_headers)
  cmake_path(GET header PARENT_PATH directory)
  install(FILES ${header} DESTINATION ${headers}/${directory} COMPONENT libraries)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/proto/minrisk/v1 DESTINATION ${headers} COMPONENT libraries
  FILES_MATCHING PATTERN *.h)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/minrisk)
configure_file(cmake/minrisk-config.cmake.in minrisk-config.cmake @ONLY)
write_basic_package_version_file(minrisk-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT minrisk-targets NAMESPACE minrisk:: DESTINATION ${config_dir} COMPONENT libraries)
install(FILES
  ${PROJECT_BINARY_DIR}/minrisk-config.cmake ${PROJECT_BINARY_DIR}/minrisk-config-version.cmake
  DESTINATION ${config_dir} COMPONENT libraries)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The minrisk authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Bayes classifiers that decide by least expected loss")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_NAME minrisk)
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PROGRAMS_DESCRIPTION "The gRPC server with its systemd unit, and the CLI.")
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_SHLIBDEPS ON)
# The CLI uses the system's CA certificates.
set(CPACK_DEBIAN_PROGRAMS_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_LIBRARIES_PACKAGE_NAME libminrisk-dev)
set(CPACK_DEBIAN_LIBRARIES_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARIES_DESCRIPTION "The C++ client, and the core for scoring in-process.")
# gRPC's CMake package requires its code generators.
set(CPACK_DEBIAN_LIBRARIES_PACKAGE_DEPENDS "libabsl-dev, libgrpc++-dev, libhwy-dev, \
libprotobuf-dev, libssl-dev, libtbb-dev, libutf8proc-dev, pkg-config, protobuf-compiler-grpc")
include(CPack)
