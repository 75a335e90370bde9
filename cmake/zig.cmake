# A toolchain from PyPI: the ziglang package holds Clang, libc++, a linker, and the system headers of
# Windows (MinGW-w64, on the Universal CRT) and macOS. What it links needs no runtime of its own.
#
# Python_EXECUTABLE must have that package.
set(ZIG_TARGET x86_64-windows-gnu CACHE STRING "What to build for, such as aarch64-macos.14.0")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG_TARGET ZIG)
if(NOT ZIG)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import ziglang; print(ziglang.__path__[0])"
    OUTPUT_VARIABLE zig_folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  find_program(ZIG zig PATHS ${zig_folder} NO_DEFAULT_PATH REQUIRED)
endif()

if(ZIG_TARGET MATCHES "-macos")
  set(CMAKE_SYSTEM_NAME Darwin)
  # There is no install_name_tool to change the paths later.
  set(CMAKE_INSTALL_NAME_TOOL install_name_tool)
  set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
elseif(NOT CMAKE_HOST_WIN32)
  set(CMAKE_SYSTEM_NAME Windows)
endif()

set(CMAKE_C_COMPILER ${ZIG} cc -target ${ZIG_TARGET})
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target ${ZIG_TARGET})
# Unlike Clang, zig adds debugging information and checks for undefined behaviour unless told not to.
set(CMAKE_C_FLAGS_INIT "-g0 -fno-sanitize=undefined")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
set(CMAKE_AR ${ZIG})
set(CMAKE_CXX_CREATE_STATIC_LIBRARY "<CMAKE_COMMAND> -E rm -f <TARGET>" "<CMAKE_AR> ar qcs <TARGET> <OBJECTS>")
set(CMAKE_STRIP "" CACHE FILEPATH "")
