"""The process in which a worker's task runs. It lives only while its input is open, so it dies with the worker."""

import json
import os
import sys
import threading
from contextlib import suppress

from indexer.tasks.kinds import job
from indexer.tasks.running import run
from retrieval.errors import NearfoldError
from retrieval.library import Library
from retrieval.store import tasks


def _exit_with_worker() -> None:
    while os.read(0, 1):
        pass
    os._exit(1)


def main() -> None:
    order = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_worker, daemon=True).start()
    lease = tasks.Lease(*order["lease"])
    # Such an error is recorded with the task, where its owner looks for it.
    with suppress(NearfoldError), Library(order["path"], order["database"]) as library:
        with library.database.reading() as connection:
            name, kind, options = tasks.work(connection, lease.task)
        run(
            library.database,
            lease,
            lambda report: job(kind)(library.collection(name), progress=report, **options),
        )


if __name__ == "__main__":
    main()
