import io
import os
import random
import sys
import tarfile
import types

import pytest

from indexer import read
from indexer.readers.entry import ReadOptions
from indexer.readers.sources import read_path, read_stream
from retrieval.documents.records import Origin, Record, Skip
from retrieval.errors import InvalidInput, NotFound


def make_tar(members, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def test_a_missing_path_fails_at_the_call(tmp_path):
    with pytest.raises(NotFound):
        read_path(tmp_path / "gone", ReadOptions())
    with pytest.raises(NotFound):
        read(tmp_path / "gone")


@pytest.mark.parametrize(
    "options", [{"encoding": "base64"}, {"format": "wpd"}, {"ocr": "sometimes"}, {"separator": "ab"}]
)
def test_bad_options_name_their_flag(options):
    with pytest.raises(InvalidInput, match=f"--{next(iter(options))}"):
        ReadOptions(**options)


def test_iterating_gives_documents_and_items_gives_all(write):
    write("in/a.txt", "a")
    reading = read(write("in/b.pst", "!BDN").parent)
    with pytest.warns(UserWarning, match="b.pst"):
        assert [document["text"] for document in reading] == ["a"]
    assert [type(item) for item in reading.items()] == [Record, Skip]


def test_ids_survive_a_move_and_differ_between_folders(load, write, tmp_path):
    write("old/資料 é/sub/e\u0301.txt", "a")
    write("old/other/sub/e\u0301.txt", "b")
    before = load(tmp_path / "old/資料 é").by_id
    moved = (tmp_path / "old").rename(tmp_path / "new")
    assert list(before) == list(load(moved / "資料 é").by_id) == ["資料 é/sub/é.txt"]
    assert list(load(moved / "other").by_id) == ["other/sub/é.txt"]
    assert list(load(moved / "other", id_prefix="2024").by_id) == ["2024/sub/é.txt"]


def test_long_paths_get_distinct_ids_within_the_limit(load, write, tmp_path):
    for top in "ab":
        write(f"in/{top}/{'é' * 100}/{'é' * 100}/{'é' * 100}/x.txt", top)
    assert [len(id_.encode()) <= 512 for id_ in load(tmp_path / "in").by_id] == [True, True]


def test_folder_labels(load, write, tmp_path):
    write("in/top.txt", "a")
    write("in/pumps/a.txt", "b")
    write("in/valves/t.csv", "text,label\nc,own\n")
    records = load(tmp_path / "in", folder_labels=True).records
    assert {r["text"]: r.get("labels") for r in records} == {
        "a": None,
        "b": ["pumps"],
        "c": ["own", "valves"],
    }


@pytest.mark.skipif(sys.platform == "win32", reason="needs pipes and links")
def test_odd_things_in_a_folder_do_no_harm(load, write, tmp_path):
    for name in ("a.txt", ".git/config", "~$a.docx", "data/nearfold.db", "data/cache/meta.json"):
        write(f"in/{name}", "text")
    root = tmp_path / "in"
    os.mkfifo(root / "pipe")
    (root / "loop").symlink_to(root)
    (root / "broken").symlink_to(root / "gone")
    (root / "away").symlink_to(write("elsewhere/b.txt", "b").parent)
    result = load(root)
    assert list(result.by_id) == ["in/a.txt"]
    assert list(result.reasons) == ["away", "broken", "pipe"]
    assert all(word in result.notes for word in ("hidden", "library", "link"))


def test_an_unreadable_subfolder_is_named_for_prune_to_spare(load, write, tmp_path, monkeypatch):
    write("in/a.txt", "a")
    locked = write("in/locked/b.txt", "b").parent
    listing = os.scandir

    def deny(path):
        if path == str(locked):
            raise PermissionError(13, "Permission denied")
        return listing(path)

    # File modes do not bind the root user, who often runs CI.
    monkeypatch.setattr(os, "scandir", deny)
    result = load(tmp_path / "in")
    assert list(result.by_id) == ["in/a.txt"]
    assert result.reasons == {"locked": "It could not be read: Permission denied."}


def test_a_notice_for_many_files_is_counted(load, write, tmp_path):
    for number in range(10):
        write(f"in/{number}.txt", b"caf\xe9")
    notes = load(tmp_path / "in").notes.splitlines()
    assert len(notes) == 4
    assert notes[-1].startswith("And 7 more")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{"text": "a"}\n', {"text": "a"}),
        (b"id;text\n1;a\n", {"id": "1", "text": "a"}),
        (b"a", {"text": "a"}),
    ],
)
def test_standard_input_is_told_by_content(load, monkeypatch, content, expected):
    monkeypatch.setattr(sys, "stdin", types.SimpleNamespace(buffer=io.BytesIO(content)))
    [record] = load("-").records
    assert {key: record[key] for key in ("id", "text") if key in record} == expected


def test_an_upload_is_read_like_a_file_and_left_open(make_zip):
    stream = io.BytesIO(make_zip({"a/b.txt": "text"}))
    [record] = read_stream(stream, "up.zip", ReadOptions())
    assert (record["id"], record.origin.source, stream.closed) == ("up.zip/a/b.txt", "up.zip", False)


def test_the_format_option_overrides_the_name():
    items = read_stream(io.BytesIO(b"what\nthe pump\n"), "a.json", ReadOptions(format="csv"))
    assert [item for item in items if isinstance(item, Record)] == [{"text": "the pump"}]


def test_a_failing_stream_is_the_caller_s_error_not_a_skip():
    class Disconnected(io.RawIOBase):
        def read(self, size=-1):
            raise ConnectionResetError

    with pytest.raises(ConnectionResetError):
        list(read_stream(Disconnected(), "a.jsonl", ReadOptions()))


@pytest.mark.parametrize("start", [b"", b"["])
def test_json_is_delivered_before_its_stream_ends(start):
    stream = io.BytesIO(start + b'{"text": "a"},\n' * 200_000)
    assert next(read_stream(stream, "a.jsonl", ReadOptions())) == {"text": "a"}
    assert stream.tell() < 1_000_000


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_a_tar_of_labelled_folders(read_file, mode):
    post = b"From: a\nSubject: Hi\n\ncaf\xe9"
    archive = make_tar({"./all/cars/1": post, "./all/space/1": post, "./all/._x": b"\0"}, mode)
    records = read_file("posts", archive, folder_labels=True).records
    assert [(r["id"], r["labels"], r["text"]) for r in records] == [
        ("posts/all/cars/1", ["cars"], "café"),
        ("posts/all/space/1", ["space"], "café"),
    ]


def test_nested_archives_write_nothing_by_their_own_paths(read_file, make_zip, tmp_path):
    result = read_file("in/a.zip", make_zip({"../up.txt": "a", "/b.tgz": make_tar({"../../c.txt": b"c"})}))
    assert list(result.by_id) == ["a.zip/up.txt", "a.zip/b.tgz/c.txt"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "in"]


def test_a_zip_with_backslashes(read_file, make_zip):
    assert list(read_file("a.zip", make_zip({"in\\": "", "in\\a.txt": "a"})).by_id) == ["a.zip/in/a.txt"]


def test_an_encrypted_or_corrupt_member_costs_only_itself(read_file, make_zip):
    data = bytearray(make_zip({"locked.txt": "a", "fine.txt": "b", "corrupt.txt": "c"}))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    data[data.rindex(b"PK\x01\x02") + 16] ^= 1
    result = read_file("a.zip", bytes(data))
    assert list(result.by_id) == ["a.zip/fine.txt"]
    assert "encrypted" in result.reasons["a.zip/locked.txt"]
    assert "damaged" in result.reasons["a.zip/corrupt.txt"]


@pytest.mark.parametrize(("mode", "keep"), [("w", 40 * 1536), ("w:gz", 30_000)])
def test_a_truncated_tar_is_never_taken_for_whole(read_file, mode, keep):
    noise = random.Random(0)
    archive = make_tar({f"{n}.txt": noise.randbytes(500).hex().encode() for n in range(100)}, mode)
    result = read_file("a.tar", archive[:keep])
    assert 0 < len(result.records) < 100
    assert "cut short" in result.reasons["a.tar"]


@pytest.mark.parametrize(
    ("limit", "value"), [("archive_bytes", 1500), ("archive_members", 2), ("archive_ratio", 2)]
)
def test_an_archive_past_a_limit_is_given_up(load, write, make_zip, set_limit, monkeypatch, limit, value):
    monkeypatch.setattr("indexer.readers.entry.RATIO_FREE_BYTES", 0)
    set_limit(limit, value)
    write("in/a.zip", make_zip({"inner.zip": make_zip({f"{n}.txt": "a" * 1000 for n in range(3)})}))
    result = load(write("in/z.txt", "after").parent)
    assert f"NEARFOLD_MAX_{limit.upper()}" in result.reasons["a.zip"]
    assert result.skips[0].origin == Origin(result.records[-1].origin.source, "a.zip")
    assert result.records[-1]["text"] == "after"


def test_nesting_has_a_limit(read_file, make_zip):
    data = make_zip({"a.txt": "a"})
    for _ in range(9):
        data = make_zip({"z.zip": data})
    result = read_file("z.zip", data)
    assert not result.records
    assert "NEARFOLD_MAX_ARCHIVE_DEPTH" in result.skips[0].reason


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["港口租赁合同.txt", "年度审计报告.txt"], "gbk"),
        (["契約書.txt", "報告書のコピー.txt"], "cp932"),
        (["Договор.txt", "Отчет.txt"], "cp866"),
        (["Größe.txt", "Übersicht.txt"], "cp437"),
        (["Größe.txt", "合同.txt"], "utf-8"),
    ],
)
def test_the_names_in_a_zip_need_not_state_their_encoding(read_file, make_zip, names, encoding):
    stand_ins = {letter * len(name.encode(encoding)): name for letter, name in zip("XY", names, strict=True)}
    data = make_zip(dict.fromkeys(stand_ins, "text"))
    for stand_in, name in stand_ins.items():
        data = data.replace(stand_in.encode(), name.encode(encoding))
    result = read_file("a.zip", data)
    assert list(result.by_id) == [f"a.zip/{name}" for name in names]
    assert ("not UTF-8" in result.notes) == (encoding != "utf-8")
