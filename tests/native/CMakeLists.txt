# The target `sanitized`: the core under AddressSanitizer and UndefinedBehaviorSanitizer, linked into
# the model reader's fuzzer and into a copy of the Python extension. sanitize.py builds and runs both.
add_library(condex_sanitizers INTERFACE)
# The checks left out, and inlined ones, would make Eigen several times as slow to compile.
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
  -fno-sanitize=alignment,null,object-size,pointer-overflow,vptr
  -fno-sanitize-address-use-after-scope --param=asan-instrumentation-with-call-threshold=0)
target_compile_options(condex_sanitizers INTERFACE
  ${sanitizers} -O1 -g1 -fno-omit-frame-pointer -UNDEBUG -w)
target_compile_definitions(condex_sanitizers INTERFACE _GLIBCXX_ASSERTIONS)
target_link_options(condex_sanitizers INTERFACE ${sanitizers})
target_link_libraries(condex_sanitizers INTERFACE condex_options)

add_library(sanitized_core STATIC ${serving_sources} ${learner_sources} ${c_sources})
target_link_libraries(sanitized_core PUBLIC condex_sanitizers PRIVATE condex_cpus)
condex_compile_by_folder(sanitized_core)

foreach(name IN LISTS condex_instruction_sets)
  condex_loops(sanitized_${name} ${name})
  target_link_libraries(sanitized_${name} PRIVATE condex_sanitizers)
  target_link_libraries(sanitized_core PRIVATE sanitized_${name})
endforeach()

add_executable(fuzz_reader fuzz_reader.cpp)
target_link_libraries(fuzz_reader PRIVATE sanitized_core)

# The bindings take as long to compile as all the rest, so their ordinary objects are reused.
add_library(sanitized_extension MODULE $<TARGET_OBJECTS:_core>)
target_link_libraries(sanitized_extension PRIVATE condex_bindings sanitized_core)
set_target_properties(sanitized_extension PROPERTIES PREFIX "" OUTPUT_NAME _core)

add_custom_target(sanitized DEPENDS fuzz_reader sanitized_extension)

# For tests/base/test_executor.py.
add_executable(executor_checks ../base/executor_checks.cpp)
target_link_libraries(executor_checks PRIVATE condex_serving)

# For tests/internals.py. It only passes calls on, so it is not worth optimizing.
pybind11_add_module(_internals MODULE NO_EXTRAS internals.cpp)
target_link_libraries(_internals PRIVATE condex_learners)
target_compile_options(_internals PRIVATE -O0)
