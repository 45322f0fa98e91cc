cmake_minimum_required(VERSION 3.20)
project(embed LANGUAGES CXX)

find_package(sparselets REQUIRED)
add_executable(detect detect.cpp)
target_link_libraries(detect PRIVATE sparselets::sparselets)
add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE sparselets::sparselets)
