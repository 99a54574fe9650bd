# libFuzzer programs for what reads a user's files; scripts/fuzz_inputs builds and runs them. Each has its own copy of
# the code under test, with ASan and UBSan, and takes the rest from the library.

function(tegula_fuzzer name)
  list(TRANSFORM ARGN PREPEND src/)
  file(GLOB subjects CONFIGURE_DEPENDS ${ARGN})
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL tests/inputs/${name}.cpp tests/inputs/sanitizer_options.cpp ${subjects})
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
  tegula_compile_options(fuzz_${name})
  target_compile_options(fuzz_${name} PRIVATE ${sanitizers} -O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS)
  target_include_directories(fuzz_${name} PRIVATE include)
  target_link_options(fuzz_${name} PRIVATE ${sanitizers} -Wl,--allow-shlib-undefined)
  target_link_libraries(fuzz_${name} PRIVATE tegula)
  set_target_properties(fuzz_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

tegula_fuzzer(source frontend/syntax/*.cpp standalone/*.cpp standalone/python/*.cpp)
tegula_fuzzer(ir ir/text_*.cpp ir/verify.cpp ir/type_rules.cpp ir/op_form.cpp ir/function.cpp ir/attributes.cpp)
tegula_fuzzer(bundle bundle/encoding.cpp bundle/check.cpp runtime/cpu/image.cpp ir/launch_recipe.cpp ir/interval.cpp)
