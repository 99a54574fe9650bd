cmake_minimum_required(VERSION 3.24)
project(Tegula VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-sign-compare
                    -fno-semantic-interposition -fvisibility-inlines-hidden -ffp-contract=off)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(tegula SHARED ${sources})
target_include_directories(tegula PUBLIC src)
