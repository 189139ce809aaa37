"""A process to call functions in, which may crash or hang without taking the caller along."""

import gc
import multiprocessing
import os
import signal
import traceback


class Died(Exception):
    """Its argument is "crash" or "hang"."""


class Worker:
    """A call may take `seconds` of processor time, or 20 times that by the clock."""

    def __init__(self, seconds=20, prepare=None, daemon=False):
        self.daemon = daemon  # it ends with this process, but cannot have a worker of its own
        self.seconds, self.prepare, self.process = seconds, prepare, None

    def call(self, function, *args):
        if self.process is None:
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=(theirs, self.seconds, self.prepare))
            self.process.daemon = self.daemon
            self.process.start()
            theirs.close()
        try:
            self.pipe.send((function, args))
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            code = self.close()
            raise Died("hang" if -code in (signal.SIGPROF, signal.SIGALRM) else "crash") from None

    def close(self):
        process, self.process = self.process, None
        if process is None:
            return None
        self.pipe.close()
        process.join()
        return process.exitcode


def _serve(pipe, seconds, prepare):
    try:
        if prepare:
            prepare()
        gc.set_threshold(50_000)  # or collecting takes a twentieth of the time
        while True:
            function, args = pipe.recv()
            signal.setitimer(signal.ITIMER_PROF, seconds)  # neither has a handler, so both kill
            signal.setitimer(signal.ITIMER_REAL, 20 * seconds)
            result = function(*args)
            signal.setitimer(signal.ITIMER_REAL, 0)
            pipe.send(result)
    except EOFError:
        pass
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)  # without waiting for a worker of its own, which ends with its pipe
