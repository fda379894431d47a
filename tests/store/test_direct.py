from concurrent.futures import ThreadPoolExecutor

from retrieval.store.sql.database import Direct

COUNTING = (
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) SELECT count(*) FROM n"
)


def test_a_burst_of_reads_is_answered_and_leaves_few_connections(tmp_path):
    direct, sizes = Direct(tmp_path / "empty.db"), range(200_000, 200_008)
    with ThreadPoolExecutor(len(sizes)) as pool:
        answers = list(pool.map(lambda size: direct.rows(COUNTING, [size]), sizes))
    assert answers == [[(size,)] for size in sizes]
    assert 1 <= len(direct._idle) <= 2
    direct.close()
