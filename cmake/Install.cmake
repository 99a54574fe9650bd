# `cmake --install`: the libraries, the headers, the command, and what find_package and pkg-config look for. The
# installed tree may be moved.

set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where the libraries go, under the prefix")
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Raise it when a change to the C API breaks linked programs. A wheel's library is private, and has none.
set_target_properties(tegula tegula_runtime PROPERTIES SOVERSION 0)
set_target_properties(tegula_runtime PROPERTIES EXPORT_NAME runtime)
install(TARGETS tegula tegula_runtime EXPORT Tegula INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/tegula TYPE INCLUDE)
install(DIRECTORY julia/ DESTINATION share/tegula/julia/Tegula)
if(TARGET tegula_command)
  file(RELATIVE_PATH libraries_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(tegula_command PROPERTIES INSTALL_RPATH $ORIGIN/${libraries_from_command})
  install(TARGETS tegula_command)
endif()

install(EXPORT Tegula NAMESPACE Tegula:: FILE TegulaConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Tegula)
write_basic_package_version_file(TegulaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TegulaConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/Tegula)

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(tegula_pkg_config name library description)
  configure_file(cmake/tegula.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
tegula_pkg_config(tegula tegula "Compiles and launches tile kernels")
tegula_pkg_config(tegula-runtime tegula_runtime "Launches tile kernels from bundles")
