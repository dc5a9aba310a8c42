"""Builds each Cython file once for every instruction set. The choice is made at run time."""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

SOURCE_ROOTS = {"mkframe": Path(), "mkframe_builtins": Path("plugins")}
BOUNDS_CHECKS = bool(os.environ.get("MKFRAME_BOUNDS_CHECKS"))
GENERATED = Path("build/checked" if BOUNDS_CHECKS else "build/generated")
SHARED_RUNTIME = "mkframe._cython_runtime"


def is_clang() -> bool:
    """The compiler is asked, since `cc` may be either."""
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
    return b"clang" in subprocess.run([*compiler, "--version"], capture_output=True).stdout


if sys.platform == "win32":
    OPTIMISE = ["/O2", "/fp:precise"]  # /fp:fast would not keep the infinities of _svm.pyx
    X86_SETS = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    # Sums may be reordered so that they vectorise. Infinities and NaNs keep their meaning.
    OPTIMISE = ["-O3", "-g0", "-fno-wrapv", "-fno-math-errno", "-fno-trapping-math"]
    OPTIMISE += ["-fno-signed-zeros", "-fassociative-math"]
    if sys.platform == "linux" and not is_clang():
        # These two GCC passes move the tiled loops' sums out of the registers.
        OPTIMISE += ["-fno-loop-unroll-and-jam", "-fno-tree-loop-distribute-patterns"]
    X86_SETS = {
        "avx2": ["-march=x86-64-v3"],
        "avx512": ["-march=x86-64-v4", "-mprefer-vector-width=512"],
    }

IS_X86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
INSTRUCTION_SETS = {"baseline": [], **(X86_SETS if IS_X86 else {})}


def variants(root: Path, source: Path) -> list[Extension]:
    """One extension for each instruction set, from a stub that only includes `source`."""
    module = ".".join(source.relative_to(root).with_suffix("").parts)
    extensions = []
    for name, flags in INSTRUCTION_SETS.items():
        stub = GENERATED / f"{module.replace('.', '_')}_{name}.pyx"
        if not stub.exists():
            stub.write_text(f'include "{source.as_posix()}"\n')
        extensions.append(
            Extension(f"{module}_{name}", [stub.as_posix()], extra_compile_args=OPTIMISE + flags)
        )
    return extensions


GENERATED.mkdir(parents=True, exist_ok=True)
loops = [
    extension
    for package, root in SOURCE_ROOTS.items()
    for source in sorted((root / package).rglob("*.pyx"))
    for extension in variants(root, source)
]
runtime = Extension(SHARED_RUNTIME, [(GENERATED / "_cython_runtime.c").as_posix()])

setup(
    packages=[
        *find_packages(include=["mkframe", "mkframe.*"]),
        *find_packages("plugins", include=["mkframe_builtins*"]),
        "mkframe_recipes",
    ],
    package_dir={
        "mkframe": "mkframe",
        "mkframe_builtins": "plugins/mkframe_builtins",
        "mkframe_recipes": "recipes",
    },
    package_data={"": ["*.pyx", "*.yaml", "*.html", "plugin_template/*", "static/*", "py.typed"]},
    ext_modules=cythonize(
        [runtime, *loops],
        include_path=["."],
        shared_utility_qualified_name=SHARED_RUNTIME,
        compiler_directives={
            "language_level": 3,
            "boundscheck": BOUNDS_CHECKS,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
