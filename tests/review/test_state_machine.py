"""Three reviewers with keys, on two replicas, act through every door. A plain model says what holds.

They judge, undo, disagree and lose their connections. They save stale settings, rename the label and split copies.
"""

import random
from collections import Counter
from contextlib import ExitStack
from itertools import combinations
from typing import NamedTuple

import pytest

from retrieval import Library
from server.app import create_app

NAMES = ["ann", "bo", "cy"]
IDS = [f"d{number}" for number in range(7)]
TWINS = {"d0": "d1", "d1": "d0"}


class Answer(NamedTuple):
    number: int
    reviewer: str
    id: str
    says: str
    resolves: bool = False
    is_copy: bool = False


class Model:
    """It keeps the acknowledged answers in a list, and works everything out from that each time."""

    def __init__(self, opinions):
        self.opinions, self.answers, self.leases, self.firsts = opinions, [], set(), {}
        self.twins, self.names = dict(TWINS), ["x"]

    def views(self, id):
        views = {}
        for one in self.answers:
            if one.id == id:
                says = one.says.replace("removed", "rejected")
                views = {"ruling": says} if one.resolves else views | {one.reviewer: says}
        return views

    def state(self, id):
        views = self.views(id)
        if len(set(views.values())) > 1:
            return "conflict"
        return next(iter(views.values())) if "ruling" in views or len(views) >= self.opinions else "open"

    def is_free(self, id, reviewer):
        others = sum(document == id and holder != reviewer for holder, document in self.leases)
        views = self.views(id)
        return self.state(id) == "open" and reviewer not in views and len(views) + others < self.opinions

    def record(self, answer):
        """Return whether it says something new."""
        own = [one for one in self.answers if (one.reviewer, one.id) == (answer.reviewer, answer.id)][-1:]
        if own and own[0].says == answer.says and not answer.resolves and own[0].is_copy <= answer.is_copy:
            return False
        self.answers.append(answer)
        latest = {
            one.reviewer: one.says == "added"
            for one in self.answers
            if one.id == answer.id and not (one.resolves or one.is_copy)
        }
        for pair in combinations(sorted(latest), 2):
            self.firsts.setdefault((answer.id, pair), latest[pair[0]] == latest[pair[1]])
        return True


class Team:
    def __init__(self, libraries, opinions, rng):
        self.clients = [create_app(library).test_client() for library in libraries]
        self.keys = {name: libraries[0].keys.create("write", name=name)["key"] for name in NAMES}
        self.keys["admin"] = libraries[0].keys.create("admin", name="admin")["key"]
        self.model, self.rng, self.done = Model(opinions), rng, Counter()
        settings = self.ask("admin", "PUT", "reviews/x", opinions=opinions, blind=True).json
        self.loaded = dict.fromkeys(NAMES, settings["revision"])

    def ask(self, who, method, path, url=None, **parameters):
        given = {"query_string": parameters} if method == "GET" else {"json": parameters, "query_string": url}
        headers = {"Authorization": f"Bearer {self.keys[who]}"}
        return self.rng.choice(self.clients).open(
            f"/v1/collections/notes/{path}", method=method, headers=headers, **given
        )

    @property
    def label(self):
        """Any tab may still have an old name."""
        return self.rng.choice(self.model.names)

    def judge(self, reviewer):
        model, id, says = self.model, self.rng.choice(IDS), self.rng.choice(["added", "rejected"])
        resolves = model.state(id) == "conflict" and self.rng.random() < 0.7
        chosen = self.rng.choice([{"ids": [id], "reviewer": reviewer}, {"ids": [id]}])
        copies = id in model.twins and not resolves and self.rng.random() < 0.6
        body = chosen | {"add" if says == "added" else "reject": [self.label], "resolve": resolves}
        body |= {"token": str(self.rng.random()), "copies": copies}
        reply = self.ask(reviewer, "POST", "labels", **body).json
        answers = [Answer(reply["number"], reviewer, id, says, resolves)]
        answers += [answers[0]._replace(id=model.twins[id], is_copy=True)] if copies else []
        assert (reply["number"] is None) == (not sum(map(model.record, answers))) and not reply.get(
            "conflicts"
        )
        model.leases -= {(reviewer, one.id) for one in answers}
        self.done["resolution"] += resolves
        if reply["number"] and self.rng.random() < 0.3:
            # The reply was lost, and someone else acts before the call is sent again.
            self.rng.choice([self.judge, self.rename])(
                self.rng.choice([one for one in NAMES if one != reviewer])
            )
            assert self.ask(reviewer, "POST", "labels", **body).json["number"] == reply["number"]

    def side_door(self, reviewer):
        """Each of these tries to turn a document's label over, and can only give an opinion."""
        model, id = self.model, self.rng.choice(IDS)
        labels = [] if model.state(id) == "added" else [self.label]
        if (door := self.rng.choice(["patch", "import", "review"])) == "patch":
            reply = self.ask(reviewer, "PATCH", f"documents/{id}", labels=labels)
        else:
            verdict = {"_review": {self.label: "added" if labels else "removed"}} if door == "review" else {}
            reply = self.ask(
                reviewer, "POST", "documents", {"overwrite_labels": True}, id=id, labels=labels, **verdict
            )
        assert reply.status_code == 200
        [last] = self.ask("admin", "GET", "labels").json["labellings"][:1] or [{"number": None}]
        self.done[door] += model.record(
            Answer(last["number"], reviewer, id, "added" if labels else "removed")
        )
        model.leases.discard((reviewer, id))

    def undo(self, reviewer):
        if own := [one for one in self.model.answers if one.reviewer == reviewer]:
            number = self.rng.choice(own).number
            assert self.ask(reviewer, "POST", "labels/undo", number=number).json["number"] == number
            self.model.answers = [one for one in self.model.answers if one.number != number]
            assert self.ask(reviewer, "POST", "labels/undo", number=number).status_code == 404
            self.done["undo"] += 1

    def undo_anothers(self, reviewer):
        for answer in [one for one in self.model.answers if one.reviewer != reviewer][-1:]:
            assert self.ask(reviewer, "POST", "labels/undo", number=answer.number).status_code == 403

    def take(self, reviewer):
        free = {id for id in IDS if self.model.is_free(id, reviewer)}
        queue = self.ask(reviewer, "GET", "review", label=self.label, reviewer=reviewer, limit=2).json
        given = {one["id"] for one in queue["documents"]}
        if not any(one.is_copy for one in self.model.answers):
            assert given <= free and len(given) == min(len(free), 2)
        self.model.leases |= {(reviewer, id) for id in given}

    def leave(self, reviewer):
        self.ask(reviewer, "POST", "leases", label=self.label, reviewer=reviewer)
        self.model.leases = {lease for lease in self.model.leases if lease[0] != reviewer}

    def configure(self, reviewer):
        path = f"reviews/{self.label}"
        now = self.ask(reviewer, "GET", path).json
        reply = self.ask(
            reviewer, "PUT", path, criteria=str(self.rng.random()), revision=self.loaded[reviewer]
        )
        assert reply.status_code == (200 if now["revision"] == self.loaded[reviewer] else 409)
        self.done[reply.status_code] += 1
        self.loaded[reviewer] = self.ask(reviewer, "GET", path).json["revision"]
        for looser in ({"blind": False}, {"share": 0.5}, {"recall": 0.8}):
            assert self.ask(reviewer, "PUT", path, **looser).status_code == 403

    def rename(self, reviewer):
        names = self.model.names
        names.append(f"x{len(names)}")
        assert self.ask(reviewer, "POST", "labels/rename", label=names[-2], to=names[-1]).status_code == 200
        self.model.leases = set()
        self.ask(reviewer, "POST", "labels", ids=IDS[:1], add=["free"])
        assert self.ask(reviewer, "POST", "labels/rename", label="free", to=self.label).status_code in (
            403,
            409,
        )
        self.ask(reviewer, "POST", "labels/undo")

    def split(self, reviewer):
        model = self.model
        self.ask(
            reviewer,
            "POST",
            "duplicates/split",
            ids=[self.rng.choice(list(TWINS))] if model.twins else list(TWINS),
            undo=not model.twins,
        )
        self.done["split"] += any(one.is_copy for one in model.answers)
        model.twins, model.answers = (
            {} if model.twins else dict(TWINS),
            [one for one in model.answers if not one.is_copy],
        )

    def check(self):
        model, label = self.model, self.model.names[-1]
        conflicts = self.ask("admin", "GET", "conflicts", label=self.label).json["documents"]
        conflicts = {one["id"]: one["judgements"] for one in conflicts}
        for document in self.ask("admin", "GET", "documents").json["documents"]:
            id, expected = document["id"], model.state(document["id"])
            said = document.get("_review", {}).get(label, "conflict" if id in conflicts else "open")
            assert said.replace("removed", "rejected") == expected
            assert document["labels"] == [label] * (expected == "added")
        agreement = self.ask("admin", "GET", "agreement", label=self.label).json
        agreed = sum(pair["both"] + pair["neither"] for pair in agreement["pairs"])
        assert (agreed, sum(pair["documents"] for pair in agreement["pairs"])) == (
            sum(model.firsts.values()),
            len(model.firsts),
        )
        viewer = self.rng.choice(NAMES)
        for event in self.ask(viewer, "GET", "events").json["events"]:
            if (
                event["label"] in model.names
                and event["named"]
                and event["reviewer"] != viewer
                and model.state(event["id"]) == "open"
            ):
                assert event["decision"] is None


@pytest.mark.parametrize(("seed", "opinions"), [(0, 1), (1, 2), (2, 2)])
def test_the_team_agrees_with_the_model(library, collection, seed, opinions):
    collection.add([{"id": id, "text": f"honey from the hive {min(id, TWINS.get(id, id))}"} for id in IDS])
    with ExitStack() as stack:
        replica = stack.enter_context(Library(library.path, library.url))
        rng = random.Random(seed)
        team = Team([library, replica], opinions, rng)
        steps = {
            team.judge: 7,
            team.side_door: 4,
            team.undo: 5,
            team.take: 2,
            team.leave: 1,
            team.undo_anothers: 1,
        }
        steps |= {team.configure: 1.5, team.rename: 0.5, team.split: 1.5}
        for _ in range(110):
            rng.choices(list(steps), list(steps.values()))[0](rng.choice(NAMES))
            team.check()
    assert {"resolution", "undo", "patch", "import", "review", 409} <= {
        name for name in team.done if team.done[name]
    }
