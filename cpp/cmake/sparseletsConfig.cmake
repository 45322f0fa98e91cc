include(CMakeFindDependencyMacro)
find_dependency(OpenMP COMPONENTS CXX)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/sparseletsTargets.cmake")

foreach(sparselets_component IN LISTS sparselets_FIND_COMPONENTS)
  set(sparselets_NOT_FOUND_MESSAGE
    "It has no component ${sparselets_component}. For onnx, build it with -DSPARSELETS_ONNX=ON.")
  include("${CMAKE_CURRENT_LIST_DIR}/${sparselets_component}/component.cmake" OPTIONAL)
  if(sparselets_FIND_REQUIRED_${sparselets_component} AND NOT sparselets_${sparselets_component}_FOUND)
    set(sparselets_FOUND FALSE)
    return()
  endif()
endforeach()
