"""Counts what a cell-step costs in the strip kernels that NVRTC compiles, with no GPU.

`cargo xtask bench --static` runs it with the real NVRTC beside the emulated driver.
"""

import argparse
import os
import re
import subprocess
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

NVDISASM = Path(sysconfig.get_path("platlib"), "nvidia/cu13/bin/nvdisasm")
STRIP_HEADING = re.compile(
    r"strips of .* storing (?P<stored>\d+) of (?P<computed>\d+) .*, "
    r"(?P<cells>\d+) cells per thread and iteration, "
    r"(?P<launches>[\d.]+) launches per step, \d+ threads: (?P<registers>\d+) registers"
)


@dataclass
class Instruction:
    text: str
    # The index of the instruction that it branches to.
    target: int | None


def disassemble(cache_entry: Path) -> list[Instruction]:
    command: list[str | Path] = [NVDISASM, "--print-code", cache_entry]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    labels: dict[str, int] = {}
    texts: list[str] = []
    for label, text in re.findall(r"^(\.L\w+):|/\*[0-9a-f]{4,}\*/\s+(.*);", listing, re.MULTILINE):
        if label:
            labels[label] = len(texts)
        else:
            texts.append(text)
    branches = (re.search(r"BRA .*`\((\.L\w+)\)", text) for text in texts)
    return [
        Instruction(text, labels[it[1]] if it else None) for text, it in zip(texts, branches, strict=True)
    ]


def count_hot_path(code: list[Instruction]) -> int | None:
    """Counts the longest path through the main loop that has no call and no inner loop, if there is one."""
    loops = [
        (it.target, index) for index, it in enumerate(code) if it.target is not None and it.target < index
    ]
    # Out-of-line blocks follow the kernel's last exit, and also branch backwards.
    last_exit = max(index for index, it in enumerate(code) if "EXIT" in it.text)
    start, end = max((loop for loop in loops if loop[1] < last_exit), key=lambda loop: loop[1] - loop[0])
    path_lengths = {start: 1}
    for index, instruction in enumerate(code[start:end], start):
        is_cold = "CALL" in instruction.text or (instruction.target or end) <= index
        if index in path_lengths and not is_cold:
            falls_through = instruction.target is None or re.search(r"\bU?P\d|DIV", instruction.text)
            for successor in (instruction.target, index + 1 if falls_through else None):
                if successor is not None:
                    path_lengths[successor] = max(path_lengths.get(successor, 0), path_lengths[index] + 1)
    return path_lengths.get(end)


def print_program_costs(binary: Path, program: Path) -> None:
    with tempfile.TemporaryDirectory() as cache_directory:
        command: list[str | Path] = [binary, "emit", program, "--device=cuda"]
        environment = os.environ | {"HALOGRID_CACHE_DIR": cache_directory}
        listing = subprocess.run(
            command, stdout=subprocess.PIPE, text=True, check=True, env=environment
        ).stdout
        [byte_count] = re.findall(r"([\d.]+) bytes moved", listing)
        # `emit` compiles the kernels in the order in which it lists them.
        entries = sorted(Path(cache_directory).glob("kernels-*/*/*"), key=lambda it: it.stat().st_mtime_ns)
        for heading, entry in zip(re.findall(r".* threads: .*", listing), entries, strict=True):
            if not (strip := STRIP_HEADING.match(heading)):
                continue
            code = disassemble(entry)
            share = (
                float(strip["launches"]) * int(strip["computed"]) / int(strip["stored"]) / int(strip["cells"])
            )
            hot_count = count_hot_path(code)
            hot_cost = f"{hot_count} | {hot_count * share:.4g}" if hot_count else "has a call | "
            call_count = sum("CALL" in it.text for it in code)
            cells = [program.stem, len(code), call_count, hot_cost, strip["registers"], byte_count]
            print(f"| {' | '.join(map(str, cells))} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="the halogrid command")
    parser.add_argument("programs", type=Path, nargs="+", help=".halo files; each strip kernel gets a row")
    arguments = parser.parse_args()
    columns = ["instructions", "calls", "hot loop", "per cell-step", "registers", "bytes per cell-step"]
    print(f"| program | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for program in arguments.programs:
        print_program_costs(arguments.binary, program)


if __name__ == "__main__":
    main()
