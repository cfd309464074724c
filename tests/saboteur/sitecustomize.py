"""With this folder on PYTHONPATH, workers log each solve that they start, and chosen cases crash.

SOLVE_LOG is the log. CRASH_GMSH and KILL_WORKER each name a case.
"""

import os
import signal
import sys
import time

if "karstwave.meshing.gmsh_process" in sys.orig_argv and os.environ.get("THIS_MESH_CRASHES"):
    signal.raise_signal(signal.SIGSEGV)

if "--multiprocessing-fork" in sys.orig_argv:
    from karstwave.pipelines import jobs

    attempt = jobs.attempt

    def sabotaged(function, *arguments):
        if function.__name__ == "build_mesh":
            doomed = os.environ.get("CRASH_GMSH") in [one.name for one in arguments[0].cavities]
            os.environ["THIS_MESH_CRASHES"] = "yes" * doomed
        if function.__name__ == "simulate":
            with open(os.environ["SOLVE_LOG"], "a") as log:  # noqa: PTH123
                print(arguments[0].identity, time.time_ns(), file=log)
            if arguments[0].name == os.environ.get("KILL_WORKER"):
                signal.raise_signal(signal.SIGKILL)
        return attempt(function, *arguments)

    jobs.attempt = sabotaged
