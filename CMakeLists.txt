cmake_minimum_required(VERSION 3.18...3.31)
project(fastfeat LANGUAGES CXX)

option(FASTFEAT_WERROR "Treat warnings as errors" OFF)
option(FASTFEAT_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(FASTFEAT_CHECKSUMS "Build tests/native instead of the module, without Python" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# Link-time optimisation could hand AVX code to a baseline caller.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "fastfeat needs GCC or Clang. On Windows, set CMAKE_ARGS=\"-T ClangCL\".")
endif()

# A fused multiply-add rounds once where numpy rounds twice.
if(MSVC)
  add_compile_options(/clang:-ffp-contract=off /clang:-fno-trapping-math /W4)
else()
  add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra -Wno-psabi)
endif()
if(FASTFEAT_WERROR)
  add_compile_options(-Werror)
endif()
if(FASTFEAT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
include_directories(csrc)

file(GLOB kernel_sources CONFIGURE_DEPENDS csrc/*/kernels.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS csrc/bindings/*.cpp)
file(GLOB_RECURSE plain_sources CONFIGURE_DEPENDS csrc/*.cpp)
list(REMOVE_ITEM plain_sources ${kernel_sources} ${binding_sources})

if(FASTFEAT_CHECKSUMS)
  set(target checksums)
  file(GLOB check_sources CONFIGURE_DEPENDS tests/native/*.cpp)
  add_executable(checksums ${check_sources})
else()
  set(target _core)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core ${binding_sources})
  if(NOT MSVC)
    # It sets feature macros, which the standard headers would otherwise set first.
    set_source_files_properties(${binding_sources} PROPERTIES COMPILE_OPTIONS "-include;Python.h")
  endif()
  install(TARGETS _core LIBRARY DESTINATION fastfeat)
endif()
target_sources(${target} PRIVATE ${plain_sources})
target_link_libraries(${target} PRIVATE Threads::Threads)

# Compiles each folder's kernels.cpp for an instruction set; further arguments are its flags.
function(add_kernels isa lanes)
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(kernels_${isa} PRIVATE FASTFEAT_ISA=${isa} FASTFEAT_LANES=${lanes})
  target_compile_options(kernels_${isa} PRIVATE ${ARGN})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

add_kernels(baseline 4)
include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#ifndef __x86_64__\n#error\n#endif\nint main() {}" FASTFEAT_X86_64)
if(FASTFEAT_X86_64)
  set(scalar_flags -mbmi -mbmi2 -mlzcnt -mmovbe) # For reading bit streams.
  add_kernels(avx2 8 -mavx2 -mfma ${scalar_flags})
  add_kernels(avx512 16 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma ${scalar_flags})
endif()
