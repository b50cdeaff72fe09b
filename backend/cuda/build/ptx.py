"""Compiles CUDA C++ to PTX with NVRTC, which needs no GPU: ptx.py LIBNVRTC SOURCE OUTPUT."""

import ctypes
import sys
from pathlib import Path

# Nothing is contracted into an FMA, so the source alone decides each rounding.
OPTIONS = ["--gpu-architecture=compute_70", "--std=c++17", "--fmad=false", "--device-int128", "-default-device"]


def fetch(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    nvrtc[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    nvrtc[f"nvrtcGet{what}"](program, text)
    return text.value.decode()


def main() -> None:
    library, source, output = map(Path, sys.argv[1:])
    nvrtc, program = ctypes.CDLL(str(library)), ctypes.c_void_p()
    options = [option.encode() for option in [*OPTIONS, f"-I{source.parent}"]]
    status = nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    status = status or nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    log = fetch(nvrtc, program, "ProgramLog")
    if status or log:
        sys.exit(f"{log}NVRTC status {status}")
    lines = [line for line in fetch(nvrtc, program, "PTX").splitlines() if line.strip() and not line.startswith("\t//")]
    output.write_text("\n".join([f"// Code generated from {source.name} by make ptx. DO NOT EDIT.", *lines, ""]))


if __name__ == "__main__":
    main()
