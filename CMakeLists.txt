cmake_minimum_required(VERSION 3.20)
project(sparselets VERSION 0.1.0 LANGUAGES CXX)

option(SPARSELETS_TESTS "Build the C++ tests" OFF)
option(SPARSELETS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC")
  message(FATAL_ERROR "The kernels use GCC and Clang vector types. On Windows, build with clang++.")
endif()
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -fno-math-errno)
if(SPARSELETS_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

if(SKBUILD)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 CONFIG REQUIRED)
  function(installed_file distribution name result)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -c
        "from importlib.metadata import files; print(next(f for f in files('${distribution}') if f.name == '${name}').locate().as_posix())"
      OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    set(${result} "${path}" PARENT_SCOPE)
  endfunction()
  # Name the build requirement's copy of Eigen: a plain search could find the system's.
  installed_file(cmeel-eigen Eigen3Config.cmake eigen_config)
  cmake_path(GET eigen_config PARENT_PATH eigen_folder)
  find_package(Eigen3 CONFIG REQUIRED PATHS "${eigen_folder}" NO_DEFAULT_PATH)
else()
  find_package(Eigen3 CONFIG REQUIRED)
endif()
find_package(OpenMP REQUIRED)

add_subdirectory(cpp)
