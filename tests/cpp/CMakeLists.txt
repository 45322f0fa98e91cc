# Every *_tests.cpp here is one test of CTest. They need no Python, so they also run under an emulator.
find_package(doctest 2.4.8 CONFIG REQUIRED)
file(GLOB test_files CONFIGURE_DEPENDS *_tests.cpp)

add_executable(core_tests main.cpp ${test_files})
target_link_libraries(core_tests PRIVATE sparselets doctest::doctest OpenMP::OpenMP_CXX)
target_include_directories(core_tests PRIVATE ${PROJECT_SOURCE_DIR}/cpp/src)
target_compile_definitions(core_tests PRIVATE
  SPARSELETS_SAVED_MODELS="${PROJECT_SOURCE_DIR}/tests/saved" DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# The references must stay plain, and optimising them takes longer than running them.
target_compile_options(core_tests PRIVATE -O1 -ffp-contract=off)

foreach(file IN LISTS test_files)
  cmake_path(GET file STEM name)
  add_test(NAME ${name} COMMAND core_tests "--source-file=*/${name}.cpp")
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 \\|")
endforeach()
