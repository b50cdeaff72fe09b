"""Times linalgd beside PyTorch on one card, and checks that their answers agree.

linalgd runs as a daemon on loopback, called by `linalgctl bench` with its large operands preloaded. "Call" is the
time to have the answer on the host, and "kernel" is device time. A ratio above 1 means that linalgd is faster.

With --test-driver the jobs are small, only the answers are checked, and no time is shown. Any other argument
keeps only the jobs whose names contain it.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jobs import Job, Maker, every_job
from torch import Tensor

HERE = Path(__file__).resolve().parent
FILE_TYPES = {torch.float32: "F32", torch.float64: "F64", torch.bfloat16: "BF16", torch.int32: "I32"}
TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-10, torch.bfloat16: 2e-2}
SECONDS = 0.3  # that each side is timed for
UPLOAD_TARGET = 0.8


@dataclass
class Daemon:
    address: str
    metrics: str
    folder: Path

    def ctl(self, *words: str) -> dict[str, Any]:
        command = [str(HERE / "linalgctl"), "--server", self.address, "--device", "cuda", *words]
        return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))

    def kernel_seconds(self, label: str) -> float:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        lines = opener.open(f"http://{self.metrics}/metrics").read().decode().splitlines()
        sums = [line for line in lines if line.startswith("linalgd_kernel_duration_seconds_sum")]
        return sum(float(line.split()[-1]) for line in sums if not label or f'op="{label}"' in line)

    def bench(self, job: Job, seconds: float) -> tuple[float, float, Tensor]:
        """Returns the seconds of a kernel and of a call, and the result."""
        names = [path_of(self.folder, x) if i in job.sent else f"@{id(x)}" for i, x in enumerate(job.operands)]
        words = [word.format(*names) for word in job.words.split()]
        result = self.folder / "result.npy"

        def repeat(duration: float, *output: str) -> dict[str, Any]:
            flags = ["--json", "--callers", str(job.callers), "--duration", f"{duration}s"]
            return self.ctl("bench", *flags, *words, *output)

        repeat(seconds / 3, "-o", str(result))
        before = self.kernel_seconds(job.label)
        report = repeat(seconds)
        kernel = (self.kernel_seconds(job.label) - before) / report["calls"]
        return kernel, report["seconds"] / report["calls"], torch.from_numpy(np.load(result))


def path_of(folder: Path, x: Tensor) -> Path:
    return folder / f"{id(x)}.{'npz' if x.is_sparse_csr else 'safetensors'}"


def save(folder: Path, x: Tensor) -> None:
    path, x = path_of(folder, x), x.cpu()
    if x.is_sparse_csr:
        np.savez(path, format=b"csr", shape=x.shape, indptr=x.crow_indices(), indices=x.col_indices(), data=x.values())
        return
    header = json.dumps({"x": {"dtype": FILE_TYPES[x.dtype], "shape": x.shape, "data_offsets": [0, x.nbytes]}}).encode()
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        x.view(torch.uint8).numpy().tofile(file)


@contextmanager
def serve(work: list[Job]) -> Iterator[Daemon]:
    flags = ["--devices", "cuda:0", "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", "--drain-delay", "0s"]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda x: save(folder, x), {x for job in work for x in job.operands}))
        command = [str(HERE / "linalgd-cuda"), *flags, "--preload", str(folder)]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        try:
            addresses: dict[str, str] = {}
            for line in process.stderr or ():
                if '"preloaded"' not in line:
                    print(line, end="", file=sys.stderr)
                if '"address"' in line:
                    addresses[json.loads(line)["msg"]] = json.loads(line)["address"]
                if "serving" in addresses:
                    # Later lines say why a job failed, and a full pipe would stop the daemon.
                    stack.enter_context(ThreadPoolExecutor()).submit(sys.stderr.writelines, process.stderr or ())
                    yield Daemon(addresses["serving"], addresses["serving metrics"], folder)
                    return
            sys.exit("the daemon did not start")
        finally:
            process.terminate()


def last_step(job: Job, rows: Tensor) -> Tensor:
    return rows if job.top == 0 else rows.argmax(1, keepdim=True) if job.top == 1 else rows.topk(job.top).indices


def agrees(job: Job, result: Tensor) -> bool:
    rows = job.peer(*job.operands)
    ours, theirs, tolerance = result.to(rows.device), last_step(job, rows), TOLERANCES[rows.dtype]
    if ours.numel() != theirs.numel():
        return False
    if job.top == 0:
        return bool((ours.view(theirs.shape) - theirs).abs().max() <= tolerance * theirs.abs().max())
    # Rounding may decide a near tie either way, so the chosen values are compared.
    return bool(torch.allclose(rows.gather(1, ours.view(theirs.shape)), rows.gather(1, theirs), rtol=tolerance, atol=0))


def host_seconds(work: Callable[[], object]) -> float:
    work()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < SECONDS:
        work()
        calls += 1
    return (time.perf_counter() - start) / calls


def device_seconds(work: Callable[[], object], repeats: int = 20) -> float:
    """The work is queued back to back, so that Python's own time is hidden."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(repeats)]
    for event in events:
        work()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in pairwise(events))) / 1000


def torch_seconds(job: Job) -> tuple[float, float]:
    first, *rest = job.operands
    operands = [first.repeat(job.callers, 1) if job.callers > 1 else first, *rest]
    held = [x.cpu() if i in job.sent else x for i, x in enumerate(operands)]
    call = host_seconds(lambda: last_step(job, job.peer(*(x.to(first.device) for x in held))).cpu())
    kernel = device_seconds(
        lambda: job.peer(*operands) if job.label else last_step(job, job.peer(*operands)),
        min(max(int(SECONDS / call), 4), 200),
    )
    return kernel / job.callers, call / job.callers


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def compared(own: float, peer: float, target: float) -> list[str]:
    return [f"{1e6 * own:,.0f} / {1e6 * peer:,.0f}", f"{peer / own:.2f}" + ("*" if peer / own < target else "")]


def timed_cells(job: Job, kernel: float, call: float, copy_rate: float) -> list[str]:
    peer_kernel, peer_call = torch_seconds(job)
    share = f"{job.passes * job.operands[0].nbytes / kernel / copy_rate:.2f}" if job.passes else ""
    return [*compared(kernel, peer_kernel, job.kernel_target), share, *compared(call, peer_call, job.call_target)]


def ceilings() -> float:
    """Prints the upload's row, and returns the bytes a second that a copy on the card reads and writes."""
    host = torch.rand(1 << 26).pin_memory()
    source = host.cuda()
    target = torch.empty_like(source)
    pinned = device_seconds(lambda: target.copy_(host, non_blocking=True))
    command = [str(HERE / "cuda.test"), "-test.run=^$", "-test.bench=^BenchmarkUpload$", "-test.benchtime=20x"]
    words = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    upload = host.nbytes / (1e6 * float(words[words.index("MB/s") - 1]))
    row("upload of 256 MiB, host memory to the card", "", *compared(upload, pinned, UPLOAD_TARGET), "", "", "")
    return 2 * int(source.nbytes) / device_seconds(lambda: target.copy_(source))


def check(daemon: Daemon, job: Job, copy_rate: float) -> bool:
    """Prints a job's row, with times if there is a copy rate."""
    try:
        kernel, call, result = daemon.bench(job, SECONDS if copy_rate else 0.003)
    except subprocess.CalledProcessError:
        row(job.name, "FAILED")
        return False
    right = agrees(job, result)
    row(job.name, "agrees" if right else "WRONG", *(timed_cells(job, kernel, call, copy_rate) if copy_rate else ()))
    return right


def main() -> None:
    real, only = "--test-driver" not in sys.argv, [word for word in sys.argv[1:] if word != "--test-driver"]
    if real and not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} cannot use CUDA, so nothing was compared.")
        sys.exit(77)
    warnings.filterwarnings("ignore", "Sparse")
    torch.manual_seed(1)
    # Both sides hold every operand, so a small card gets smaller ones.
    make = Maker("cuda", 1, min(1 << 30, torch.cuda.mem_get_info()[0] // 64)) if real else Maker("cpu", 128, 96 << 10)
    work = [job for job in every_job(make) if not only or any(word in job.name for word in only)]
    with serve(work) as daemon:
        model = daemon.ctl("info", "--json")["devices"][0]["model"]
        units = "microseconds, linalgd / PyTorch, and a star marks a missed target" if real else "withheld"
        print(f"PyTorch {torch.__version__} and linalgd on {model}. Times are {units}.")
        heads = ["job", "answer", "kernel", "ratio", "of copy bandwidth", "call", "ratio"][: None if real else 2]
        row(*heads)
        row(*["---"] * len(heads))
        copy_rate = ceilings() if real else 0
        right = [check(daemon, job, copy_rate) for job in work]
    sys.exit(0 if all(right) else 1)


if __name__ == "__main__":
    main()
