# The optional library sparselets::onnx, which runs models that hold a network.
include(onnxruntime.cmake)
if(NOT TARGET sparselets::onnxruntime)
  message(FATAL_ERROR "${sparselets_onnxruntime_advice}")
endif()
find_path(SPARSELETS_ONNXRUNTIME_INCLUDE onnxruntime_cxx_api.h
  PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)

add_library(sparselets_onnx STATIC features.cpp)
add_library(sparselets::onnx ALIAS sparselets_onnx)
set_target_properties(sparselets_onnx PROPERTIES EXPORT_NAME onnx CXX_VISIBILITY_PRESET hidden)
target_include_directories(sparselets_onnx PRIVATE ../src)
target_include_directories(sparselets_onnx SYSTEM PRIVATE "${SPARSELETS_ONNXRUNTIME_INCLUDE}")
target_link_libraries(sparselets_onnx PUBLIC sparselets PRIVATE sparselets::onnxruntime)

# No program calls this library, so a linker would leave it out unless asked for a symbol of it.
if(CMAKE_CXX_SIMULATE_ID STREQUAL "MSVC")
  set(keep "/INCLUDE:")
elseif(APPLE)
  set(keep "-u,_")
else()
  set(keep "-u,")
endif()
target_link_options(sparselets_onnx INTERFACE "LINKER:${keep}sparselets_onnx_registered")

install(TARGETS sparselets_onnx EXPORT sparseletsOnnxTargets ARCHIVE ${component})
install(EXPORT sparseletsOnnxTargets NAMESPACE sparselets:: DESTINATION ${package_folder} ${component})
install(FILES onnxruntime.cmake component.cmake DESTINATION ${package_folder}/onnx ${component})
