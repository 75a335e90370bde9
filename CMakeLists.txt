cmake_minimum_required(VERSION 3.26)
project(condex LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(cmake/platform.cmake)

find_package(Python 3.14 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix'))"
  OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(Eigen3 3.4.1 EXACT CONFIG REQUIRED PATHS ${eigen_prefix} NO_DEFAULT_PATH)

# A model's bits must not depend on the compiler's choice to fuse a multiply and an add, nor on where
# a buffer happens to start: Eigen peels loops up to the first aligned element.
add_library(condex_options INTERFACE)
target_include_directories(condex_options INTERFACE cpp)
target_link_libraries(condex_options INTERFACE Eigen3::Eigen)
target_compile_options(condex_options INTERFACE
  -Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno -fno-trapping-math)
target_compile_definitions(condex_options INTERFACE
  EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY EIGEN_FAST_MATH=0 EIGEN_MAX_ALIGN_BYTES=64)

function(condex_sources result)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/cpp/\\1/*.cpp")
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Most of a file's time goes to the templates of Eigen and pybind11, so those of a folder are compiled
# as one. Their private names must therefore differ.
function(condex_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()

# The layers that serve a model, those that fit one, and the hot loops.
condex_sources(serving_sources base base/platform simd linalg objective data model io serving explain)
condex_sources(learner_sources kernel kernel/* linear nystroem tree)
condex_sources(loop_sources simd/loops)
condex_sources(c_sources bindings/c)

# The bindings take by far the longest to compile. As the first library they start first, where as
# the module's own sources they would start last and leave the other cores idle.
condex_sources(binding_sources bindings)
list(FILTER binding_sources EXCLUDE REGEX "/module.cpp$")
add_library(condex_bindings STATIC ${binding_sources})
target_link_libraries(condex_bindings PUBLIC condex_options pybind11::module)
condex_compile_by_folder(condex_bindings)

# The one file that sees OpenMP.
list(FILTER serving_sources EXCLUDE REGEX "/base/cpus.cpp$")
add_library(condex_cpus OBJECT cpp/base/cpus.cpp)
target_link_libraries(condex_cpus PRIVATE
  condex_options ${condex_system_libraries} $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)

add_library(condex_serving STATIC ${serving_sources})
target_link_libraries(condex_serving PUBLIC condex_options PRIVATE condex_cpus)
condex_compile_by_folder(condex_serving)

# The hot loops, once for each instruction set. Each copy is a shared object that exports one
# function, so that the linker cannot merge templates that were compiled under different flags.
function(condex_loops target instruction_set)
  add_library(${target} SHARED ${loop_sources})
  target_compile_options(${target} PRIVATE ${condex_flags_${instruction_set}} -Wno-ignored-attributes)
  target_compile_definitions(${target} PRIVATE CONDEX_LOOPS=condex_loops_${instruction_set})
  target_link_libraries(${target} PRIVATE condex_options)
  condex_export_only(${target} condex_loops_*)
endfunction()

set(condex_instruction_sets baseline)
if(condex_x86_64)
  list(APPEND condex_instruction_sets avx2 avx512)
  # cpp/base/platform/x86.cpp checks the CPU for each of these.
  set(condex_flags_avx2 -mavx2 -mfma ${condex_avx_repairs})
  set(condex_flags_avx512 ${condex_flags_avx2}
    -mavx512f -mavx512dq -mavx512bw -mavx512vl -mavx512vbmi -mavx512vbmi2
    # GCC 12 warns of the operands that its own intrinsics leave undefined on purpose.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # On arm64, GCC moves loads up before it allocates registers, and then spills the blocks of sums.
  set_source_files_properties(cpp/simd/loops/kernel.cpp cpp/simd/loops/matrix.cpp
    PROPERTIES COMPILE_OPTIONS -fno-schedule-insns)
endif()

# Clang has no attribute with which add_values could ask for this.
set_source_files_properties(cpp/simd/loops/forest.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang,AppleClang>:-fno-slp-vectorize>)

foreach(name IN LISTS condex_instruction_sets)
  condex_loops(condex_${name} ${name})
  target_link_libraries(condex_serving PRIVATE condex_${name})
  condex_install_loops(condex_${name})
endforeach()

# The C library.
add_library(condex SHARED ${c_sources})
target_link_libraries(condex PRIVATE condex_serving)
condex_export_only(condex condex_*)
target_link_options(condex PRIVATE $<$<PLATFORM_ID:Linux>:-Wl,--no-undefined>)
install(TARGETS condex DESTINATION condex/lib)
install(FILES cpp/bindings/c/condex.h DESTINATION condex/include)
install(FILES cpp/bindings/c/condexConfig.cmake DESTINATION condex/lib/cmake/condex)

add_library(condex_learners STATIC ${learner_sources})
target_link_libraries(condex_learners PUBLIC condex_serving)
condex_compile_by_folder(condex_learners)

pybind11_add_module(_core MODULE NO_EXTRAS cpp/bindings/module.cpp)
target_link_libraries(_core PRIVATE condex_bindings condex_learners)
install(TARGETS _core LIBRARY DESTINATION condex)

add_subdirectory(tests/native EXCLUDE_FROM_ALL)

# For bench/neon.py. Its own loops are the scalar ones.
add_executable(neon_counts EXCLUDE_FROM_ALL bench/neon.cpp)
target_link_libraries(neon_counts PRIVATE condex_serving)
target_compile_options(neon_counts PRIVATE -fno-tree-vectorize -fno-tree-slp-vectorize)
