# The model reader's fuzzer: the C library's sources under AddressSanitizer and
# UndefinedBehaviorSanitizer. fuzz.py builds and runs it.
add_library(condex_sanitized INTERFACE)
set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(condex_sanitized INTERFACE ${sanitizers} -g1 -fno-omit-frame-pointer)
target_compile_definitions(condex_sanitized INTERFACE _GLIBCXX_ASSERTIONS)
target_link_options(condex_sanitized INTERFACE ${sanitizers})
target_link_libraries(condex_sanitized INTERFACE condex_options)

# What only training uses is left out, because it is slow to compile this way.
condex_sources(sources base simd data model bindings/c)
list(FILTER sources EXCLUDE REGEX "/data/(dataset|splits|target_statistics)\\.cpp$")
add_library(sanitized_serving STATIC ${sources} ${PROJECT_SOURCE_DIR}/cpp/loss/link.cpp)
target_link_libraries(sanitized_serving PUBLIC condex_sanitized PRIVATE OpenMP::OpenMP_CXX)

condex_sources(sources simd/loops)
list(FILTER sources EXCLUDE REGEX "/loops/(matrix|tree)\\.cpp$")
foreach(name IN LISTS condex_instruction_sets)
  condex_loops(sanitized_${name} ${name} ${sources} training_loops.cpp)
  target_link_libraries(sanitized_${name} PRIVATE condex_sanitized)
  target_link_libraries(sanitized_serving PRIVATE sanitized_${name})
endforeach()

add_executable(fuzz_reader fuzz_reader.cpp)
target_link_libraries(fuzz_reader PRIVATE sanitized_serving)
