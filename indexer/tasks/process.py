"""The process in which a worker's task runs."""

import sys
import traceback

from indexer.cluster.scheduler import spread_over
from indexer.tasks.companion import take_order
from indexer.tasks.kinds import job
from indexer.tasks.lease import run
from retrieval.base.progress import Progress
from retrieval.documents import Json
from retrieval.errors import NearfoldError
from retrieval.library import Library
from retrieval.store import tasks


def main() -> None:
    order = take_order()
    lease = tasks.Lease(*order["lease"])
    try:
        _run(order["path"], order["database"], lease, order["scheduler"])
    except NearfoldError as error:
        print(f"Task {lease.task} ended with {error.code}.", file=sys.stderr)
    except Exception as error:
        # The message is recorded with the task. It may quote a document, so it stays out of the log.
        print(f"{type(error).__name__} in task {lease.task}:", file=sys.stderr)
        traceback.print_tb(error.__traceback__)


def _run(path: str, database: str | None, lease: tasks.Lease, scheduler: str | None) -> None:
    with Library(path, database) as library:
        with library.database.reading() as connection:
            name, kind, options = tasks.work(connection, lease.task)

        def work(report: Progress) -> Json:
            with spread_over(scheduler):
                return job(kind)(library.collection(name), progress=report, **options)

        run(library.database, lease, work)


if __name__ == "__main__":
    main()
