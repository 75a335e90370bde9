# find_package(condex) defines the target condex::condex, the C library that serves model files.
if(NOT TARGET condex::condex)
  get_filename_component(_condex_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(condex::condex SHARED IMPORTED)
  set_target_properties(condex::condex PROPERTIES
    IMPORTED_LOCATION "${_condex_prefix}/lib/libcondex.so"
    IMPORTED_SONAME libcondex.so
    INTERFACE_INCLUDE_DIRECTORIES "${_condex_prefix}/include")
  unset(_condex_prefix)
endif()
