file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/kernel_set\\.cpp$")
add_library(sparselets STATIC ${sources})
add_library(sparselets::sparselets ALIAS sparselets)
target_compile_features(sparselets PUBLIC cxx_std_17)
target_include_directories(sparselets
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE src)
target_link_libraries(sparselets PRIVATE
  OpenMP::OpenMP_CXX Threads::Threads $<BUILD_INTERFACE:Eigen3::Eigen>)
target_compile_definitions(sparselets PRIVATE EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY)
# Box overlaps of exactly one half must round the same way on every processor.
target_compile_options(sparselets PRIVATE -ffp-contract=off)
set_target_properties(sparselets PROPERTIES CXX_VISIBILITY_PRESET hidden)

function(add_kernel_set name)
  add_library(kernels_${name} OBJECT src/kernels/kernel_set.cpp)
  target_compile_definitions(kernels_${name} PRIVATE SPARSELETS_SET=${name})
  target_compile_options(kernels_${name} PRIVATE -ffp-contract=fast ${ARGN})
  if(SPARSELETS_SANITIZE)
    # These checks more than double the time to compile; AddressSanitizer still sees bad pointers.
    target_compile_options(kernels_${name} PRIVATE
      -fno-sanitize=null,alignment,object-size,pointer-overflow -fno-sanitize-address-use-after-scope)
  endif()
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
  file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${bindings})
  # pybind11's templates take longer to compile than the bindings, so they are compiled once.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(_core PRIVATE src)
  target_link_libraries(_core PRIVATE sparselets)
  target_compile_definitions(_core PRIVATE
    SPARSELETS_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  install(TARGETS _core LIBRARY DESTINATION sparselets)
  include(cmake/licences.cmake)
  # A wheel leaves the C++ library out; `cmake --install --component library` still gives it.
  set(not_in_wheel EXCLUDE_FROM_ALL)
endif()

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sparselets)
set(component COMPONENT library ${not_in_wheel})
install(TARGETS sparselets EXPORT sparseletsTargets ARCHIVE ${component})
install(DIRECTORY include/ DESTINATION include ${component})
install(EXPORT sparseletsTargets NAMESPACE sparselets:: DESTINATION ${package_folder} ${component})
write_basic_package_version_file(sparseletsConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/sparseletsConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/sparseletsConfigVersion.cmake
  DESTINATION ${package_folder} ${component})

option(SPARSELETS_ONNX "Build sparselets::onnx, which runs networks with ONNX Runtime" OFF)
if(SPARSELETS_ONNX)
  add_subdirectory(onnx)
endif()
