"""Times linalgd beside PyTorch on one card, and checks that their answers agree.

linalgd runs as a daemon on loopback, called by `linalgctl bench` with preloaded operands. Each job ends in a
reduction, so little comes back. "Call" is the time to have that answer on the host, and "kernel" is device
time for the job's first step alone. A ratio above 1 means that linalgd is faster.

With --test-driver the jobs are small, only the answers are checked, and no time is shown.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).resolve().parent
FILE_TYPES = {torch.float32: "F32", torch.float64: "F64", torch.bfloat16: "BF16"}
TOLERANCES = {torch.float32: 1e-4, torch.float64: 1e-10, torch.bfloat16: 2e-2}
REPEATS = 30
SIDE = 8192
STREAMED_BYTES = 1 << 30  # long beside a launch, and far past any card's cache
BANDWIDTH_TARGET = UPLOAD_TARGET = 0.8


@dataclass
class Job:
    name: str
    operands: list[torch.Tensor]  # {0}, {1}... in steps
    steps: str
    op: str  # the first step's label in the daemon's metrics
    compute: Callable[..., torch.Tensor]  # in PyTorch: the rows that the reduction chooses from
    target: float  # 0 for none
    top: int = 1
    passes: int = 0  # over memory of an operand's size, if memory bounds the kernel
    callers: int = 1  # PyTorch gets as many queries at once

    def sends(self, operand: int) -> bool:
        """A search sends its queries each time."""
        return self.top > 1 and operand == 0


def jobs(device: str, side: int, streamed_bytes: int, base_rows: int) -> Iterator[Job]:
    def random(dtype: torch.dtype, *shape: int) -> torch.Tensor:
        return torch.randn(shape, device=device, dtype=dtype)

    def product(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> torch.Tensor:
        return torch.addmm(c, a, b).view(1, -1)

    then, argmax = " then index-reduce _ --op max", "index-reduce {0} --op max --axis "
    for dtype, name in FILE_TYPES.items():
        a, b, c = (random(dtype, side, side) for _ in range(3))
        x, y = (random(dtype, streamed_bytes // dtype.itemsize // side, side) for _ in range(2))
        yield Job(f"addmm {name}", [a, b, c], "addmm {0} {1} {2}" + then, "addmm", product, 0.95)
        yield Job(f"add {name}", [x, y], "add {0} {1}" + then, "add", lambda x, y: (x + y).view(1, -1), 1, passes=3)
        yield Job(f"exp {name}", [x], "exp {0}" + then, "exp", lambda x: x.exp().view(1, -1), 1, passes=2)
        yield Job(f"argmax of rows {name}", [x], argmax + "1", "index_reduce", lambda x: x, 1, passes=1)
        yield Job(f"argmax of columns {name}", [x], argmax + "0", "index_reduce", torch.t, 1, passes=1)
    for callers in (1, 64):  # what a call costs before it does any work
        name, tiny = f"argmax of 16 elements, {callers} × 1", random(torch.float32, 1, 16)
        yield Job(name, [tiny], argmax + "1", "index_reduce", lambda x: x, 0, callers=callers)
    base = random(torch.float32, base_rows, 256)
    search = "addmm {0} {1} --trans-b" + then + " --axis 1 --top 10"
    for callers, queries in ((1, 1), (64, 1), (1, side // 8)):
        name, operands = f"search, {callers} × {queries}", [random(torch.float32, queries, 256), base]
        yield Job(name, operands, search, "addmm+index_reduce", lambda q, base: q @ base.T, 1, top=10, callers=callers)


@dataclass
class Daemon:
    address: str
    metrics: str
    folder: Path

    def ask(self, *words: str) -> dict[str, Any]:
        command = [str(HERE / "linalgctl"), "--server", self.address, "--device", "cuda", *words, "--json"]
        return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))

    def kernel_seconds(self, op: str) -> float:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        lines = opener.open(f"http://{self.metrics}/metrics").read().decode().splitlines()
        sums = [line for line in lines if line.startswith("linalgd_kernel_duration_seconds_sum") and f'op="{op}"' in line]
        return sum(float(line.split()[-1]) for line in sums)

    def bench(self, job: Job, duration: str) -> tuple[float, float, torch.Tensor]:
        """Returns the seconds of a kernel and of a call, and the indices chosen."""
        words = [path_of(self.folder, x) if job.sends(i) else f"@{id(x)}" for i, x in enumerate(job.operands)]
        steps = [word.format(*words) for word in job.steps.split()]
        result = self.folder / "result.csv"
        self.ask("bench", "--callers", str(job.callers), "--duration", "100ms", *steps)
        before = self.kernel_seconds(job.op)
        report = self.ask("bench", "--callers", str(job.callers), "--duration", duration, *steps, "-o", str(result))
        kernel = (self.kernel_seconds(job.op) - before) / report["calls"]
        indices = torch.tensor([int(word) for word in result.read_text().replace(",", " ").split()])
        return kernel, report["seconds"] / report["calls"], indices.view(-1, job.top)


def path_of(folder: Path, x: torch.Tensor) -> Path:
    return folder / f"{id(x)}.safetensors"


def save(folder: Path, x: torch.Tensor) -> None:
    header = json.dumps({"x": {"dtype": FILE_TYPES[x.dtype], "shape": x.shape, "data_offsets": [0, x.nbytes]}}).encode()
    with path_of(folder, x).open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        x.cpu().view(torch.uint8).numpy().tofile(file)


@contextmanager
def serve(work: list[Job]) -> Iterator[Daemon]:
    flags = ["--devices", "cuda:0", "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", "--drain-delay", "0s"]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for operand in {x for job in work for x in job.operands}:
            save(folder, operand)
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
                    yield Daemon(addresses["serving"], addresses["serving metrics"], folder)
                    return
            sys.exit("the daemon did not start")
        finally:
            process.terminate()


def choose(job: Job, rows: torch.Tensor) -> torch.Tensor:
    return rows.topk(job.top).indices if job.top > 1 else rows.argmax(1, keepdim=True)


def agrees(job: Job, indices: torch.Tensor) -> bool:
    rows = job.compute(*job.operands)
    ours, theirs = rows.gather(1, indices.to(rows.device)), rows.gather(1, choose(job, rows))
    return bool(ours.shape == theirs.shape and torch.allclose(ours, theirs, rtol=TOLERANCES[rows.dtype], atol=0))


def device_seconds(work: Callable[[], object]) -> float:
    """The work is queued back to back, so that Python's own time is hidden."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(REPEATS)]
    for event in events:
        work()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(start.elapsed_time(end) for start, end in pairwise(events))) / 1000


def host_seconds(work: Callable[[], object]) -> float:
    work()
    start = time.perf_counter()
    for _ in range(REPEATS):
        work()
    return (time.perf_counter() - start) / REPEATS


def torch_seconds(job: Job) -> tuple[float, float]:
    first, *rest = job.operands
    first = first.repeat(job.callers, 1)
    sent = first.cpu() if job.sends(0) else first

    def kernel() -> torch.Tensor:
        rows = job.compute(first, *rest)
        return choose(job, rows) if "index_reduce" in job.op else rows

    call = host_seconds(lambda: choose(job, job.compute(sent.to(first.device), *rest)).cpu())
    return device_seconds(kernel) / job.callers, call / job.callers


def verdict(ratio: float, target: float) -> str:
    return f"{ratio:.2f}" + (f" (misses {target})" if ratio < target else "")


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def compared(own: float, peer: float, target: float) -> list[str]:
    return [f"{1e6 * own:.0f} / {1e6 * peer:.0f}", verdict(peer / own, target)]


def timed_cells(job: Job, kernel: float, call: float, copy_rate: float) -> list[str]:
    peer_kernel, peer_call = torch_seconds(job)
    share = job.passes * job.operands[0].nbytes / kernel / copy_rate
    cells = compared(kernel, peer_kernel, job.target) + compared(call, peer_call, job.target)
    return [*cells, verdict(share, BANDWIDTH_TARGET) if job.passes else ""]


def ceilings() -> float:
    """Prints the upload's row, and returns the bytes a second that a copy on the card reads and writes."""
    host = torch.rand(1 << 26).pin_memory()
    source = host.cuda()
    target = torch.empty_like(source)
    pinned = device_seconds(lambda: target.copy_(host, non_blocking=True))
    command = [str(HERE / "cuda.test"), "-test.run", "^$", "-test.bench", "^BenchmarkUpload$"]
    words = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    upload = host.nbytes / (1e6 * float(words[words.index("MB/s") - 1]))
    row("upload of 256 MiB, host memory to the card", "", *compared(upload, pinned, UPLOAD_TARGET), "", "", "")
    return 2 * int(source.nbytes) / device_seconds(lambda: target.copy_(source))


def streamed_bytes() -> int:
    """Both sides hold every operand, so a small card gets smaller ones."""
    return min(STREAMED_BYTES, int(torch.cuda.mem_get_info()[0]) // 64)


def main() -> None:
    real = "--test-driver" not in sys.argv
    if real and not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} cannot use CUDA, so nothing was compared.")
        sys.exit(77)
    torch.manual_seed(1)
    work = list(jobs("cuda", SIDE, streamed_bytes(), 200_000) if real else jobs("cpu", 96, 96 << 10, 2000))
    with serve(work) as daemon:
        model = daemon.ask("info")["devices"][0]["model"]
        units = "microseconds, linalgd / PyTorch" if real else "withheld"
        print(f"PyTorch {torch.__version__} and linalgd on {model}. Times are {units}.")
        if real:
            print("PyTorch's kernel times leave out the delay of a launch, and linalgd's include it.")
        heads = ["job", "answer", "kernel", "ratio", "call", "ratio", "of copy bandwidth"][: None if real else 2]
        row(*heads)
        row(*["---"] * len(heads))
        copy_rate = ceilings() if real else 0
        wrong = 0
        for job in work:
            kernel, call, indices = daemon.bench(job, "500ms" if real else "10ms")
            right = agrees(job, indices)
            wrong += not right
            row(job.name, "agrees" if right else "WRONG", *(timed_cells(job, kernel, call, copy_rate) if real else ()))
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
