"""The two ends of a worker: a process with one library, which answers a line with a line."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from types import TracebackType


def serve(**requests: Callable[..., Iterable[object]]) -> None:
    """Each line is the name of a request, then integers."""
    for line in sys.stdin:
        name, *arguments = line.split()
        print(*requests[name](*map(int, arguments)), flush=True)


class Worker:
    """It is stopped while it is not asked, because idle threads spin. WORKER_PRELOAD is loaded into it."""

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        environment = environment | {"LD_PRELOAD": os.environ.get("WORKER_PRELOAD", "")}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | environment
        )

    def ask(self, *words: object) -> list[float]:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(*words, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"{self.process.args} failed on `{words[0]}`")
        self.process.send_signal(signal.SIGSTOP)
        return [float(word) for word in answer.split()]

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.process.kill()
        self.process.wait()
