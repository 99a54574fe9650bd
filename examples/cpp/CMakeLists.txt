cmake_minimum_required(VERSION 3.20)
project(TegulaExamples LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
find_package(Tegula REQUIRED)

foreach(example vector_add softmax matmul ahead_of_time)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE Tegula::tegula)
endforeach()
