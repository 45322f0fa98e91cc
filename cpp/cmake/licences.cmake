# Copies the licence texts of what a wheel holds (THIRD-PARTY.md) from the build machine.
set(destination "${SKBUILD_METADATA_DIR}/licenses/third-party")

function(install_licence name)
  file(GLOB found ${ARGN})
  foreach(text IN LISTS found)
    file(REAL_PATH "${text}" real)
    cmake_path(GET text FILENAME file)
    install(FILES "${real}" DESTINATION "${destination}/${name}" RENAME "${file}")
  endforeach()
endfunction()

installed_file(pybind11 LICENSE pybind11_licence)
install_licence(pybind11 "${pybind11_licence}")
install_licence(Eigen /usr/share/common-licenses/MPL-2.0)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  install_licence(libgomp /usr/share/doc/libgomp1/copyright /usr/share/common-licenses/GPL-3
    /usr/share/licenses/libgcc/COPYING3 /usr/share/licenses/libgcc/COPYING.RUNTIME)
else()
  install_licence(libomp "$ENV{OpenMP_ROOT}/LICENSE.TXT")
endif()
