"""Lets pip build the Python module, with CMake. CMAKE_ARGS adds to its options."""

import os
import re
import shlex
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


class BuildWithCMake(build_ext):
    def build_extension(self, extension: Extension) -> None:
        options = [
            "-DCMAKE_BUILD_TYPE=Release",
            "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG",
            "-DUNSPOOL_PYTHON=ONLY",
            f"-DPython_EXECUTABLE={sys.executable}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
        self.spawn(["cmake", "-S", str(ROOT), "-B", self.build_temp, *options])
        self.spawn(["cmake", "--build", self.build_temp, "--target", "unspool_python", "-j", jobs])
        target = Path(self.get_ext_fullpath(extension.name))  # type: ignore[no-untyped-call]
        built = Path(self.build_temp, "python/unspool", target.name)
        self.mkpath(str(target.parent))
        self.copy_file(str(built), str(target))


setup(
    version=re.findall(r"unspool\s+VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0],
    ext_modules=[Extension("unspool._core", sources=[])],
    cmdclass={"build_ext": BuildWithCMake},
)
