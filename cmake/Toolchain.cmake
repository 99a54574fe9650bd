# Runs before project(). Lets CMake search the prefix that the compiler itself lives in.
find_program(TEGULA_CLANG NAMES $ENV{CXX} clang++-22 clang++)
if(TEGULA_CLANG)
  cmake_path(GET TEGULA_CLANG PARENT_PATH toolchain_bin)
  cmake_path(GET toolchain_bin PARENT_PATH toolchain_prefix)
  list(APPEND CMAKE_PREFIX_PATH ${toolchain_prefix})
endif()
