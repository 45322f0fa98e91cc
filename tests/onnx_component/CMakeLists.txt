# The example programs, built on an installed library with its onnx component and without it.
cmake_minimum_required(VERSION 3.20)
project(onnx_programs LANGUAGES CXX)

find_package(sparselets REQUIRED COMPONENTS onnx)
foreach(program detect classify)
  add_executable(${program} ../../examples/embed/${program}.cpp)
  target_link_libraries(${program} PRIVATE sparselets::onnx)
  add_executable(${program}_without ../../examples/embed/${program}.cpp)
  target_link_libraries(${program}_without PRIVATE sparselets::sparselets)
endforeach()
