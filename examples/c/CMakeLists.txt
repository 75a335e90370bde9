# cmake -S examples/c -B build/c -DCMAKE_PREFIX_PATH="$(python -c 'import condex; print(condex.c_api_prefix())')"
# cmake --build build/c
cmake_minimum_required(VERSION 3.16)
project(predict LANGUAGES C)

find_package(condex CONFIG REQUIRED)
add_executable(predict predict.c)
target_compile_features(predict PRIVATE c_std_99)
target_link_libraries(predict PRIVATE condex::condex)

if(WIN32)
  # A program there finds its libraries in its own folder.
  add_custom_command(TARGET predict POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy
    ${condex_DLLS} $<TARGET_FILE_DIR:predict>)
endif()
