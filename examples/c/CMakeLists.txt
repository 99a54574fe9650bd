cmake_minimum_required(VERSION 3.20)
project(VectorAdd C)

find_package(Tegula 0.1 REQUIRED)

add_executable(vector_add vector_add.c)
target_link_libraries(vector_add Tegula::tegula)

add_executable(vector_add_from_bundle vector_add.c)
target_compile_definitions(vector_add_from_bundle PRIVATE FROM_BUNDLE)
target_link_libraries(vector_add_from_bundle Tegula::runtime)
