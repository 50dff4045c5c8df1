"""The PEP 517 build backend, which defines the contents of the wheel.

maturin packages the extension module and the Python source. It cannot package other crates, so this adds:

    halogrid/bin/halogrid       the command
    halogrid/lib/halogrid/      the plugins and the probe, where both the command and the module look
    *.data/scripts/halogrid     a native launcher of the command, which the installer puts on PATH

The config setting `cargo-args` replaces `--profile=release` in the arguments of Cargo.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NoReturn

import maturin

CRATE_DIRECTORY = Path(__file__).resolve().parent
WORKSPACE_DIRECTORY = CRATE_DIRECTORY.parents[1]
COMMAND, PROBE, LAUNCHER = "halogrid", "halogrid-probe", "halogrid-launcher"

ConfigSettings = Mapping[str, str] | None
# The path of each executable and shared library, by the name of its Cargo target.
Artifacts = dict[str, Path]

# maturin then tags the wheel for the ABI that Cargo builds for, whichever interpreter runs the build.
os.environ["PYO3_CONFIG_FILE"] = str(CRATE_DIRECTORY / "pyo3-config.txt")
os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"


def get_cargo_arguments(config_settings: ConfigSettings) -> list[str]:
    """Returns the arguments of Cargo that `config_settings` asks for."""
    return ["--locked", *shlex.split((config_settings or {}).get("cargo-args", "--profile=release"))]


def build_artifacts(cargo_arguments: list[str]) -> Artifacts:
    """Builds the workspace's libraries and the executables of the wheel with `cargo_arguments`."""
    if not shutil.which("cargo"):
        sys.exit("building halogrid needs Rust, and `cargo` is not on PATH; install it with rustup")
    command = ["cargo", "build", "--workspace", "--exclude=xtask", "--lib", *cargo_arguments]
    command += [f"--bin={name}" for name in (COMMAND, PROBE, LAUNCHER)]
    command += ["--message-format=json-render-diagnostics"]
    # The working directory makes Cargo read .cargo/config.toml, without which hip-sys looks for ROCm.
    output = subprocess.check_output(command, cwd=WORKSPACE_DIRECTORY)
    artifacts = {}
    for message in map(json.loads, output.splitlines()):
        if message["reason"] == "compiler-artifact":
            paths = dict(zip(message["target"]["kind"], message["filenames"], strict=False))
            if path := message["executable"] or paths.get("cdylib"):
                artifacts[message["target"]["name"]] = Path(path)
    return artifacts


def list_package_files(artifacts: Artifacts) -> dict[Path, Path]:
    """Returns the files of `artifacts` that the package holds, by their paths relative to it."""
    plugins = [
        f"halogrid_{manifest.parent.name}" for manifest in WORKSPACE_DIRECTORY.glob("plugins/*/Cargo.toml")
    ]
    directories = {COMMAND: "bin", **dict.fromkeys([PROBE, *plugins], "lib/halogrid")}
    return {Path(directory, artifacts[name].name): artifacts[name] for name, directory in directories.items()}


def copy_files(files: Mapping[Path, Path], directory: Path) -> None:
    """Copies each value of `files` to its key, which is relative to `directory`."""
    for relative_path, source in files.items():
        destination = directory / relative_path
        destination.parent.mkdir(parents=True, exist_ok=True)
        # Overwriting a library in place would crash the processes that have it loaded.
        destination.unlink(missing_ok=True)
        shutil.copy(source, destination)


def get_compatibility_arguments(binaries: Iterable[Path]) -> list[str]:
    """Returns maturin's arguments for the manylinux tag of the newest glibc symbol version in `binaries`.

    maturin would choose the tag from the extension module alone. Without glibc, there are no arguments.
    """
    versions = [
        int(minor) for path in binaries for minor in re.findall(rb"\0GLIBC_2\.(\d+)", path.read_bytes())
    ]
    return [f"--compatibility=manylinux_2_{max(versions)}"] if versions else []


def build_wheel(
    wheel_directory: str, config_settings: ConfigSettings = None, metadata_directory: str | None = None
) -> str:
    """Builds the wheel in `wheel_directory`, and returns its file name."""
    cargo_arguments = get_cargo_arguments(config_settings)
    artifacts = build_artifacts(cargo_arguments)
    package_files = list_package_files(artifacts)
    binaries = [*package_files.values(), artifacts[LAUNCHER], artifacts["_native"]]
    maturin_settings = {"build-args": [*cargo_arguments, *get_compatibility_arguments(binaries)]}
    with tempfile.TemporaryDirectory() as temporary_directory:
        wheel_name = maturin.build_wheel(temporary_directory, maturin_settings, metadata_directory)
        wheel_tool = [sys.executable, "-m", "wheel"]
        subprocess.check_call([*wheel_tool, "unpack", wheel_name], cwd=temporary_directory)
        [contents] = Path(temporary_directory).glob("*/")
        copy_files(package_files, contents / "halogrid")
        script = Path(f"{contents.name}.data", "scripts", artifacts[COMMAND].name)
        copy_files({script: artifacts[LAUNCHER]}, contents)
        subprocess.check_call([*wheel_tool, "pack", contents, "--dest-dir", wheel_directory])
    return wheel_name


def build_editable(
    wheel_directory: str, config_settings: ConfigSettings = None, metadata_directory: str | None = None
) -> str:
    """Builds the package in the source tree, and a wheel in `wheel_directory` that refers to it.

    The wheel has no launcher, so the command is `python -m halogrid`.
    """
    cargo_arguments = get_cargo_arguments(config_settings)
    copy_files(list_package_files(build_artifacts(cargo_arguments)), CRATE_DIRECTORY / "python" / "halogrid")
    return maturin.build_editable(wheel_directory, {"build-args": cargo_arguments}, metadata_directory)


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: ConfigSettings = None) -> str:
    """Writes the metadata to `metadata_directory` without compiling, and returns the directory's name."""
    return maturin.prepare_metadata_for_build_wheel(metadata_directory)


def build_sdist(sdist_directory: str, config_settings: ConfigSettings = None) -> NoReturn:
    """Refuses, because the plugins are built from the whole repository."""
    sys.exit("halogrid has no source distribution; build a wheel, or install from the repository's git URL")
