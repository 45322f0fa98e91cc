# Defines sparselets::onnxruntime if ONNX Runtime's library is found. Its own CMake package is not
# used, since in conda-forge's build that names the wrong folder of headers.
find_library(SPARSELETS_ONNXRUNTIME_LIBRARY onnxruntime)
if(SPARSELETS_ONNXRUNTIME_LIBRARY AND NOT TARGET sparselets::onnxruntime)
  add_library(sparselets::onnxruntime UNKNOWN IMPORTED GLOBAL)
  # It may need a newer C++ runtime than the compiler's. Programs link the one that lies beside it.
  get_filename_component(sparselets_onnxruntime_folder "${SPARSELETS_ONNXRUNTIME_LIBRARY}" DIRECTORY)
  set_target_properties(sparselets::onnxruntime PROPERTIES
    IMPORTED_LOCATION "${SPARSELETS_ONNXRUNTIME_LIBRARY}"
    INTERFACE_LINK_DIRECTORIES "${sparselets_onnxruntime_folder}")
endif()
set(sparselets_onnxruntime_advice
  "ONNX Runtime was not found. Add the folder that it is installed in to CMAKE_PREFIX_PATH.")
