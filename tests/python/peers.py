"""Another process that runs the lines that it is sent."""

import pickle
import subprocess
import sys

SERVER = """
import pickle, sys
import ndfuse as np
names = {"np": np}
while sys.stdin.buffer.peek():
    source, given = pickle.load(sys.stdin.buffer)
    names.update(given, result=None)
    exec(source, names)
    sys.stdout.buffer.write(pickle.dumps(names.pop("result")))
    sys.stdout.buffer.flush()
"""


class Peer(subprocess.Popen):
    def __init__(self, env=None):
        super().__init__([sys.executable, "-c", SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)

    def run(self, source, **given):
        """Return what the source assigns to `result`."""
        self.stdin.write(pickle.dumps((source, given)))
        self.stdin.flush()
        return pickle.load(self.stdout)

    def end(self, killed):
        self.kill() if killed else self.stdin.close()
        self.wait()
