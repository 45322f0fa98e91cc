# What find_package(sparselets COMPONENTS onnx) runs, where the component is installed.
include("${CMAKE_CURRENT_LIST_DIR}/onnxruntime.cmake")
if(TARGET sparselets::onnxruntime)
  include("${CMAKE_CURRENT_LIST_DIR}/../sparseletsOnnxTargets.cmake")
  set(sparselets_onnx_FOUND TRUE)
else()
  set(sparselets_NOT_FOUND_MESSAGE "${sparselets_onnxruntime_advice}")
endif()
