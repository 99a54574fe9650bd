# runtime_sources: those that need neither the compiler nor LLVM. Linking libtegula_runtime shows if one is missing.

file(GLOB runtime_sources CONFIGURE_DEPENDS src/runtime/*/*.cpp)
list(FILTER runtime_sources EXCLUDE REGEX "/hip/code_object.cpp$")
foreach(name
    amd/target
    api/arguments api/call api/devices api/dispatcher api/errors api/kernel api/shortcut
    bundle/check bundle/choice bundle/encoding bundle/loading
    compiler/artifact compiler/target
    cpu/executable cpu/host_symbols cpu/image cpu/operand_cache cpu/shares cpu/target cpu/threads
    frontend/dtype
    interpreter/printing
    ir/float_formats ir/interval ir/launch_recipe ir/type
    launch/caller launch/code launch/operands launch/options launch/stopwatch launch/variant launch/workers
    runtime/checker runtime/fault_report runtime/host_device runtime/kernel runtime/target_choice
    support/environment support/error support/fiber support/fork support/interruption support/math_library
    support/sha256 support/special_functions support/stray_access support/system support/turns)
  list(APPEND runtime_sources ${PROJECT_SOURCE_DIR}/src/${name}.cpp)
endforeach()
