cmake_minimum_required(VERSION 3.24)

include(cmake/Toolchain.cmake)
project(Tegula VERSION 0.1.0 LANGUAGES C CXX)

if(SKBUILD OR Python_EXECUTABLE)
  set(names_python ON)
endif()
option(TEGULA_PYTHON "Build the Python module" ${names_python})
option(TEGULA_WERROR "Make warnings errors" ON)
set(TEGULA_SANITIZE "" CACHE STRING "Sanitizers for the C++ tests, as -fsanitize takes them")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_link_options(-fuse-ld=lld -Wl,--gc-sections -Wl,--as-needed)

if(TEGULA_SANITIZE)
  add_compile_options(-fsanitize=${TEGULA_SANITIZE} -fno-sanitize=vptr,function -fno-sanitize-recover=all
                      -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TEGULA_SANITIZE})
endif()

include(cmake/StaticLLVM.cmake)

function(tegula_compile_options target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra $<$<BOOL:${TEGULA_WERROR}>:-Werror> -Wno-missing-field-initializers -Wno-sign-compare
    -Wno-c23-extensions -fno-semantic-interposition -fvisibility-inlines-hidden -ffp-contract=off)
endfunction()

# Gives a shared object its own C++ runtime and exports only what `symbols` lists. It then loads on a plain machine,
# and neither sees nor disturbs another LLVM or libstdc++ in the process. It is never unloaded, since its threads
# stay.
function(tegula_self_contained target symbols)
  set(script ${PROJECT_SOURCE_DIR}/cmake/${symbols})
  target_link_options(${target} PRIVATE
    -Wl,--exclude-libs,ALL -Wl,--version-script=${script} -Wl,-Bsymbolic-functions -Wl,-z,nodelete)
  if(NOT TEGULA_SANITIZE)  # A sanitizer must see every `new` and `throw`.
    target_link_options(${target} PRIVATE ${relocatable_link_options} -static-libstdc++)
  endif()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli/main|runtime/without_compiler).cpp$")
# Only the layers above the runtime see the public headers.
set(api_sources ${library_sources})
list(FILTER api_sources INCLUDE REGEX "/src/(api|bundle|capi|cli)/")
set_source_files_properties(${api_sources} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
set_source_files_properties(src/capi/runtime/kernels.cpp src/bundle/ahead_of_time.cpp PROPERTIES
  COMPILE_DEFINITIONS TEGULA_VERSION="${PROJECT_VERSION}")

# The small library is the entry points in src/capi/runtime, with what the linker finds that they need of the rest.
file(GLOB runtime_entry_sources CONFIGURE_DEPENDS src/capi/runtime/*.cpp)
list(REMOVE_ITEM library_sources ${runtime_entry_sources})
add_library(tegula_entries OBJECT ${runtime_entry_sources})
add_library(tegula_parts OBJECT ${library_sources})
add_library(tegula_archive STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:tegula_parts>)
add_library(tegula SHARED $<TARGET_OBJECTS:tegula_entries> $<TARGET_OBJECTS:tegula_parts>)
add_library(tegula_runtime SHARED $<TARGET_OBJECTS:tegula_entries> src/runtime/without_compiler.cpp)
# For `#embed "stdlib/..."`. A relative path lets ccache share objects between checkouts.
file(RELATIVE_PATH source_from_build ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR})
foreach(target tegula_entries tegula_parts tegula tegula_runtime)
  tegula_compile_options(${target})
  target_compile_options(${target} PRIVATE --embed-dir=${source_from_build})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
endforeach()

tegula_self_contained(tegula library.symbols)
target_link_libraries(tegula_parts PRIVATE StaticLLVM)
target_link_libraries(tegula PRIVATE StaticLLVM ${CMAKE_DL_LIBS})
# The build id is part of every cache key; see support/build_id.h.
target_link_options(tegula PRIVATE -Wl,--build-id=sha1)

tegula_self_contained(tegula_runtime runtime.symbols)
target_link_libraries(tegula_runtime PRIVATE tegula_archive ${CMAKE_DL_LIBS} -pthread)
target_link_options(tegula_runtime PRIVATE -Wl,--no-undefined $<$<CONFIG:Release>:-s>)

file(GLOB command_sources CONFIGURE_DEPENDS src/cli/main.cpp)
if(command_sources)
  add_executable(tegula_command ${command_sources})
  tegula_compile_options(tegula_command)
  target_link_libraries(tegula_command PRIVATE tegula)
  target_link_options(tegula_command PRIVATE ${relocatable_link_options} -static-libstdc++)
  set_target_properties(tegula_command PROPERTIES OUTPUT_NAME tegula RUNTIME_OUTPUT_DIRECTORY bin)
endif()

file(GLOB binding_sources CONFIGURE_DEPENDS python/bindings/*.cpp)
if(TEGULA_PYTHON AND binding_sources)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)
  nanobind_add_module(_native NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS ${binding_sources})
  tegula_compile_options(_native)
  tegula_self_contained(_native module.symbols)
  target_include_directories(_native PRIVATE python)
  target_link_libraries(_native PRIVATE tegula)
  set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
  if(SKBUILD)
    install(TARGETS tegula _native LIBRARY DESTINATION tegula)
    install(FILES python/tegula.pth DESTINATION .)
  else()
    # In a checkout, python/ is then a complete package.
    set_target_properties(tegula _native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/tegula)
  endif()
endif()

if(SKBUILD)
  set_target_properties(tegula_runtime PROPERTIES EXCLUDE_FROM_ALL ON)
else()
  include(cmake/Install.cmake)
endif()

file(GLOB unit_test_sources CONFIGURE_DEPENDS tests/unit/*.cpp)
find_package(GTest CONFIG QUIET)
if(GTest_FOUND AND unit_test_sources AND NOT SKBUILD)
  add_executable(unit_tests EXCLUDE_FROM_ALL ${unit_test_sources})
  tegula_compile_options(unit_tests)
  file(GLOB api_test_sources tests/unit/api_*.cpp)
  set_source_files_properties(${api_test_sources} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/include)
  target_link_options(unit_tests PRIVATE -Wl,--allow-shlib-undefined)
  target_link_libraries(unit_tests PRIVATE tegula GTest::gmock GTest::gtest_main)
endif()

if(NOT SKBUILD)
  include(cmake/Fuzzers.cmake)
endif()
