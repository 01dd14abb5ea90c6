"""Adds the kernels to the build. EDGEIDS_MACHINE=aarch64 or x86_64 makes a wheel for that one."""

import os
import platform
import subprocess
import sys
import tomllib
from pathlib import Path

from setuptools import Command, find_packages, setup
from setuptools.command.build import build

MACHINE = os.environ.get("EDGEIDS_MACHINE") or platform.machine()
PROJECT = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
COMPILER = "edgeids.kernels.compiler"


class BuildKernels(Command):
    editable_mode = False

    def initialize_options(self):
        self.build_lib = None

    def finalize_options(self):
        self.set_undefined_options("build_py", ("build_lib", "build_lib"))

    def get_source_files(self):
        return [*map(str, Path(*COMPILER.split(".")).glob("*.py"))]

    def run(self):
        sys.path.insert(0, str(Path.cwd()))
        from edgeids.kernels import library, targets

        if self.editable_mode:
            library.load()  # which builds what this machine needs, in place
            return
        folder = Path(self.build_lib, "edgeids", "kernels")
        for earlier in folder.glob("*.so"):
            earlier.unlink()
        command = [sys.executable, "-m", f"{COMPILER}.build", folder, *targets.shipped(MACHINE)]
        subprocess.run(command, check=True)


class Build(build):
    sub_commands = (*build.sub_commands, ("build_kernels", None))


setup(
    # The build imports every module that has a kernel, and so whatever those import.
    setup_requires=PROJECT["dependencies"] + PROJECT["optional-dependencies"]["build"],
    packages=[*find_packages(include=["edgeids*"], exclude=[COMPILER]), "edgeids.models"],
    package_dir={"edgeids": "edgeids", "edgeids.models": "models"},
    cmdclass={"build": Build, "build_kernels": BuildKernels},
    options={"bdist_wheel": {"plat_name": f"linux_{MACHINE}"}},
)
