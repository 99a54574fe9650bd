# The target StaticLLVM: the parts of LLVM 22 that Tegula uses, and the libraries they need, all as archives.

find_package(LLVM 22.1 REQUIRED CONFIG)
find_library(TEGULA_ZLIB_ARCHIVE libz.a REQUIRED HINTS ${LLVM_LIBRARY_DIR})
find_library(TEGULA_ZSTD_ARCHIVE libzstd.a REQUIRED HINTS ${LLVM_LIBRARY_DIR})

# LLVM's own description asks for the shared compression libraries.
get_target_property(support_needs LLVMSupport INTERFACE_LINK_LIBRARIES)
list(FILTER support_needs EXCLUDE REGEX "ZLIB|zstd|z3")
list(APPEND support_needs ${TEGULA_ZLIB_ARCHIVE} ${TEGULA_ZSTD_ARCHIVE})
set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${support_needs}")

llvm_map_components_to_libnames(llvm_archives X86 AArch64 NVPTX AMDGPU MCDisassembler Passes BitReader IRReader Linker)

add_library(StaticLLVM INTERFACE)
target_include_directories(StaticLLVM SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(StaticLLVM INTERFACE ${llvm_archives})
