# pyproject.toml and CMakeLists.txt read the version from here.
__version__ = "0.2.0"
