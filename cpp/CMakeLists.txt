add_library(sparselets STATIC
  src/buffer.cpp src/dispatch.cpp src/npz.cpp src/parallel.cpp src/pursuit.cpp src/scene.cpp
  src/banks/bank.cpp src/banks/exact.cpp src/banks/scanner.cpp src/banks/sparse.cpp
  src/detection/boxes.cpp src/detection/bytes.cpp src/detection/deform.cpp src/detection/detector.cpp
  src/detection/grammar.cpp src/detection/narrow.cpp src/detection/place.cpp
  src/detection/propose.cpp src/detection/screen.cpp src/detection/select.cpp
  src/features/colour.cpp src/features/hog.cpp src/features/pyramid.cpp src/features/resize.cpp)
add_library(sparselets::sparselets ALIAS sparselets)
target_compile_features(sparselets PUBLIC cxx_std_17)
target_include_directories(sparselets
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE src)
target_link_libraries(sparselets PRIVATE OpenMP::OpenMP_CXX $<BUILD_INTERFACE:Eigen3::Eigen>)
target_compile_definitions(sparselets PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)
# Box overlaps of exactly one half must round the same way on every processor.
target_compile_options(sparselets PRIVATE -ffp-contract=off)
set_target_properties(sparselets PROPERTIES CXX_VISIBILITY_PRESET hidden)

function(add_kernel_set name)
  add_library(kernels_${name} OBJECT src/kernels/kernel_set.cpp)
  target_compile_definitions(kernels_${name} PRIVATE SPARSELETS_SET=${name})
  target_compile_options(kernels_${name} PRIVATE -ffp-contract=fast ${ARGN})
  set_target_properties(kernels_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_sources(sparselets PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" SPARSELETS_X86)
check_cxx_symbol_exists(__aarch64__ "" SPARSELETS_ARM)
add_kernel_set(scalar)
if(SPARSELETS_X86)
  target_compile_definitions(sparselets PRIVATE SPARSELETS_X86)
  add_kernel_set(avx2 -mavx2 -mfma -mtune=haswell)
  add_kernel_set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
elseif(SPARSELETS_ARM)
  target_compile_definitions(sparselets PRIVATE SPARSELETS_ARM)
  add_kernel_set(neon -DSPARSELETS_NEON)
endif()

if(SKBUILD)
  pybind11_add_module(_core NO_EXTRAS bindings/bank.cpp bindings/convert.cpp bindings/detector.cpp
    bindings/features.cpp bindings/module.cpp bindings/pursuit.cpp)
  target_link_libraries(_core PRIVATE sparselets)
  target_compile_definitions(_core PRIVATE
    SPARSELETS_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  install(TARGETS _core LIBRARY DESTINATION sparselets)
  include(cmake/licences.cmake)
  return()
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sparselets)
install(TARGETS sparselets EXPORT sparseletsTargets)
install(DIRECTORY include/ DESTINATION include)
install(EXPORT sparseletsTargets NAMESPACE sparselets:: DESTINATION ${package_folder})
write_basic_package_version_file(sparseletsConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/sparseletsConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/sparseletsConfigVersion.cmake
  DESTINATION ${package_folder})

if(SPARSELETS_TESTS)
  add_executable(core_tests ../tests/cpp/core_tests.cpp)
  target_link_libraries(core_tests PRIVATE sparselets)
endif()
