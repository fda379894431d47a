"""The process in which a worker's task runs."""

import sys
import traceback

from indexer.tasks.companion import take_order
from indexer.tasks.kinds import job
from indexer.tasks.running import run
from retrieval.errors import NearfoldError
from retrieval.library import Library
from retrieval.store import tasks


def main() -> None:
    order = take_order()
    lease = tasks.Lease(*order["lease"])
    try:
        _run(order["path"], order["database"], lease)
    except NearfoldError as error:
        print(f"Task {lease.task} ended with {error.code}.", file=sys.stderr)
    except Exception as error:
        # The message is recorded with the task. It may quote a document, so it stays out of the log.
        print(f"{type(error).__name__} in task {lease.task}:", file=sys.stderr)
        traceback.print_tb(error.__traceback__)


def _run(path: str, database: str | None, lease: tasks.Lease) -> None:
    with Library(path, database) as library:
        with library.database.reading() as connection:
            name, kind, options = tasks.work(connection, lease.task)
        run(
            library.database,
            lease,
            lambda report: job(kind)(library.collection(name), progress=report, **options),
        )


if __name__ == "__main__":
    main()
