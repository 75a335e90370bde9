# find_package(condex) defines the target condex::condex, the C library that serves model files.
# On Windows, condex_DLLS lists the files that must be beside a program that uses it.
get_filename_component(_condex_lib "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
file(GLOB condex_DLLS "${_condex_lib}/*.dll")
if(NOT TARGET condex::condex)
  add_library(condex::condex SHARED IMPORTED)
  if(WIN32)
    set_target_properties(condex::condex PROPERTIES
      IMPORTED_LOCATION "${_condex_lib}/condex.dll" IMPORTED_IMPLIB "${_condex_lib}/condex.lib")
  elseif(APPLE)
    set_target_properties(condex::condex PROPERTIES
      IMPORTED_LOCATION "${_condex_lib}/libcondex.dylib" IMPORTED_SONAME @rpath/libcondex.dylib)
  else()
    set_target_properties(condex::condex PROPERTIES
      IMPORTED_LOCATION "${_condex_lib}/libcondex.so" IMPORTED_SONAME libcondex.so)
  endif()
  target_include_directories(condex::condex INTERFACE "${_condex_lib}/../include")
endif()
unset(_condex_lib)
