"""Has pip build the package with the Makefile, which takes its settings from the environment."""

from __future__ import annotations

import os
import subprocess
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MOST_JOBS = 16  # a login node's cores are not all ours


class MakeHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        jobs = min(len(os.sched_getaffinity(0)), MOST_JOBS)
        command = ["make", f"-j{jobs}", "info", "python", f"PACKAGE={self.folder.name}"]
        subprocess.run(command, cwd=self.root, check=True)
        build_data["force_include"][self.folder.name] = "rowgemm"
        # It loads its libraries by ctypes, so it suits any Python on this platform.
        platform = sysconfig.get_platform().replace("-", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
