cmake_minimum_required(VERSION 3.20)
project(NativeBenchmarks CXX)

find_package(Tegula REQUIRED)
set(CMAKE_CXX_STANDARD 20)

foreach(program yardstick launch_cost)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} Tegula::tegula ${CMAKE_DL_LIBS})
endforeach()
