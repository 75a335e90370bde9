# What the build does differently on Linux, macOS and Windows.

if(MSVC)
  message(FATAL_ERROR "condex needs GCC or Clang, for their vector extensions; see docs/install.md")
endif()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" condex_x86_64)

# condex starts its own threads, and only reads their limits from OpenMP. That is left out on macOS
# and Windows, where a second runtime beside scikit-learn's can abort the process.
option(CONDEX_OPENMP "Obey OpenMP's limits on threads, if the compiler has it" ${LINUX})
if(CONDEX_OPENMP)
  find_package(OpenMP)
endif()

if(APPLE)
  set(CMAKE_INSTALL_RPATH "@loader_path;@loader_path/lib")
  if(ZIG)
    # Its linker makes no bundles, and Python loads a shared library as well.
    set(CMAKE_SHARED_MODULE_CREATE_CXX_FLAGS -shared)
  endif()
elseif(WIN32)
  # condex.dll and condex.lib, which are the names that every compiler there looks for.
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  set(CMAKE_IMPORT_LIBRARY_PREFIX "")
  set(CMAKE_IMPORT_LIBRARY_SUFFIX .lib)
  add_compile_definitions(NOMINMAX _USE_MATH_DEFINES)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    add_link_options(-static)
    # GCC there spills AVX registers with aligned moves, to a stack that it does not align.
    set(condex_avx_repairs -Wa,-muse-unaligned-vector-move)
  else()
    # Eigen takes Clang there for an old GCC, and its remedy for that breaks its AVX-512 code.
    set(condex_avx_repairs -U__GXX_ABI_VERSION -D__GXX_ABI_VERSION=1004)
  endif()
else()
  set(CMAKE_INSTALL_RPATH "$ORIGIN;$ORIGIN/lib")
  set(condex_system_libraries pthread ${CMAKE_DL_LIBS})
endif()

# Hides the symbols of a shared library that do not match `pattern`, such as the standard library's
# templates. A DLL exports only what is marked in any case.
function(condex_export_only target pattern)
  set(list ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
  if(APPLE)
    file(CONFIGURE OUTPUT ${list} CONTENT "_${pattern}\n")
    target_link_options(${target} PRIVATE LINKER:-exported_symbols_list,${list})
  elseif(NOT WIN32)
    file(CONFIGURE OUTPUT ${list} CONTENT "{ global: ${pattern}; local: *; };\n")
    target_link_options(${target} PRIVATE LINKER:--version-script=${list})
  endif()
endfunction()

# Puts a library where both the C library and the extension find it.
function(condex_install_loops target)
  if(WIN32)
    # A DLL has no search path of its own, so each gets a copy in its folder.
    install(FILES $<TARGET_FILE:${target}> DESTINATION condex/lib)
    install(FILES $<TARGET_FILE:${target}> DESTINATION condex)
  else()
    install(TARGETS ${target} DESTINATION condex/lib)
  endif()
endfunction()
