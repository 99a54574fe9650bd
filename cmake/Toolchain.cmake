# Runs before project(). Tegula is built by the clang of the LLVM that it links, and finds its other libraries beside
# it. Unless CMAKE_CXX_COMPILER names one, scripts/toolchain finds or installs it.

if(NOT CMAKE_CXX_COMPILER)
  execute_process(COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/toolchain OUTPUT_VARIABLE toolchain
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(CMAKE_C_COMPILER ${toolchain}/bin/clang CACHE FILEPATH "The C compiler")
  set(CMAKE_CXX_COMPILER ${toolchain}/bin/clang++ CACHE FILEPATH "The C++ compiler")
endif()

find_program(TEGULA_CLANG ${CMAKE_CXX_COMPILER} REQUIRED)
file(REAL_PATH ${TEGULA_CLANG} toolchain)
cmake_path(GET toolchain PARENT_PATH toolchain)
cmake_path(GET toolchain PARENT_PATH toolchain)
list(APPEND CMAKE_PREFIX_PATH ${toolchain})

# By default conda's clang writes its own folder into the search path of whatever it links.
file(GLOB conda_sysroot ${toolchain}/*-conda-linux-gnu/sysroot)
if(conda_sysroot)
  set(relocatable_link_options --no-default-config --sysroot=${conda_sysroot})
endif()
