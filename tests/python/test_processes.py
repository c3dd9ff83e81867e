"""`multiprocessing` and `concurrent.futures`, with every way to start a worker."""

import pytest

from support import run_interpreter, run_python, write_files

HELPER = "import {} as np\nIS_ON = hasattr(np.ones(1), 'share')"
WORKERS = """
import concurrent.futures, multiprocessing, sys
from multiprocessing import shared_memory
import {module} as np, helper

pending = np.arange(20_000.0) * 2

def work(part):
    return hasattr(np.ones(1), "share"), helper.IS_ON, type(part) is np.ndarray, part + pending[:len(part)]

def fill(name):
    memory = shared_memory.SharedMemory(name)
    np.ndarray(10_000, buffer=memory.buf)[:] = pending[:10_000] + 1

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    context.set_forkserver_preload(["__main__", "helper"])
    parts = [np.ones(10_000) * k for k in range(3)]
    with concurrent.futures.ProcessPoolExecutor(1, context) as executor:
        results = list(executor.map(work, parts))
    memory = shared_memory.SharedMemory(create=True, size=80_000)
    with context.Pool(1) as pool:
        results += pool.map(work, parts[:1])
        pool.apply(fill, [memory.name])
    print(*set(result[:3] for result in results), [(type(r[3]) is np.ndarray, int(r[3][5])) for r in results])
    print(np.frombuffer(memory.buf)[5])
    memory.unlink()
"""


@pytest.mark.parametrize(
    ("method", "module"),
    [("fork", "numpy"), ("spawn", "numpy"), ("forkserver", "numpy"), ("fork", "ndfuse"), ("spawn", "ndfuse")],
)
def test_workers_get_ndfuse_as_their_parent_did(method, module, tmp_path):
    write_files(tmp_path, {"script.py": WORKERS.format(module=module), "helper.py": HELPER.format(module)})
    runner = ["-m", "ndfuse"] if module == "numpy" else []
    child = run_interpreter([*runner, "script.py", method], cwd=tmp_path)
    expected = "(True, True, True) [(True, 10), (True, 11), (True, 12), (True, 10)]\n11.0\n"
    assert child.stdout == expected, child.stderr


def test_a_fork_beside_a_busy_thread_does_not_hang_the_child():
    source = """
import os, signal, threading, ndfuse as np
a, stop = np.ones(200_000), threading.Event()
def churn():
    while not stop.is_set():
        np.exp(a).sum()
(thread := threading.Thread(target=churn)).start()
statuses = set()
for _ in range(10):
    if (child := os.fork()) == 0:
        signal.alarm(10)
        os._exit(int((a * 2).sum() != 400_000))
    statuses.add(os.waitpid(child, 0)[1])
stop.set()
print(statuses)
"""
    assert run_python(source).stdout == "{0}\n"
