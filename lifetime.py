"""Keeps a helper process from outliving the one that started it."""

import os
import signal
import threading
import time


def end_with_parent() -> None:
    """Send this process SIGTERM once its parent has gone, even if that was by `kill -9`."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()
