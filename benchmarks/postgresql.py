"""A throwaway PostgreSQL with its default settings, so its commits are durable."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.load import BenchmarkFailed
from tests.support.live_processes import free_ports


def program(name: str) -> str:
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    if found := debian[-1] if debian else shutil.which(name):
        return str(found)
    raise BenchmarkFailed(f"The benchmarks need PostgreSQL's {name}. On Debian: apt-get install postgresql")


@contextmanager
def running(scratch: Path) -> Iterator[str]:
    """Gives its URL."""
    data = scratch / "postgresql"
    data.mkdir()
    # It refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    if user:
        scratch.chmod(0o711)
        shutil.chown(data, user)

    def run(name: str, *arguments: str) -> None:
        command = [program(name), "-D", str(data), *arguments]
        subprocess.run(command, user=user, cwd=data, stdout=subprocess.DEVNULL, check=True)

    [port] = free_ports(1)
    run("initdb", "--username=kuiper", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
    run("pg_ctl", "start", "--wait", f"--log={data / 'log'}", "-o", f"-h 127.0.0.1 -p {port} -k ''")
    try:
        yield f"postgres://kuiper@127.0.0.1:{port}/postgres"
    finally:
        run("pg_ctl", "stop", "--mode=immediate")
