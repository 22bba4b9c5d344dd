#!/usr/bin/env python3
"""Compiles OpenCL C as NVIDIA's driver does, without a GPU, and fails if a kernel leaves its registers.

Each source is named sm_NN-*.cl. Its PTX and machine code are written beside it.
"""

import argparse
import re
import subprocess
import sys
from ctypes import CDLL, byref, c_char_p, c_size_t
from pathlib import Path

SM_90A_MARK = "//sm_90a "


def to_ptx(compiler: CDLL, source: Path, target: str) -> str:
    text, log, ptx = source.read_bytes(), c_char_p(), c_char_p()
    options = f"-w -nv-m64 -cl-nv-arch {target} -cl-nv-cstd=CL1.2".encode()
    if compiler.NvCliCompileProgram(byref(c_char_p(text)), 1, byref(c_size_t(len(text))), options, byref(log), byref(ptx)):
        sys.exit(f"{source}:\n{(log.value or b'').decode()}")
    return (ptx.value or b"").decode()


def assemble(ptxas: Path, source: Path, ptx: str, target: str) -> str:
    if SM_90A_MARK in ptx:
        target = "sm_90a"
        ptx = ptx.replace(".target sm_90", ".target sm_90a").replace(SM_90A_MARK, "")
        # Debian 12's compiler is older than the drivers that multiply u8 by s8 in warpgroups.
        ptx = re.sub(r"\.version 8\.[0-3]", ".version 8.4", ptx)
    source.with_suffix(".ptx").write_text(ptx)
    command = [ptxas, "-v", f"-arch={target}", source.with_suffix(".ptx"), "-o", source.with_suffix(".cubin")]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{source}:\n{result.stderr}")
    return result.stderr


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler", type=CDLL, help="the driver's libnvidia-nvvm.so")
    parser.add_argument("ptxas", type=Path)
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()
    failed = False
    for source in options.sources:
        target = source.name.split("-")[0]
        report = assemble(options.ptxas, source, to_ptx(options.compiler, source, target), target)
        registers, stack = (max(map(int, re.findall(rf"(\d+) {what}", report))) for what in ("registers", "bytes stack"))
        serialized = "Potential Performance Loss" in report
        print(f"{source.name}: {registers} registers, {stack} bytes of stack" + ", wgmma is serialized" * serialized)
        failed |= stack > 64 or serialized
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
