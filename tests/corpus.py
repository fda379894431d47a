"""A small made-up corpus with four plain topics."""

import random

TOPICS = {
    "pumps": "pump seal valve gasket impeller bearing leak pressure flange coupling shaft motor pipe flow torque",
    "bees": "bee hive honey queen pollen nectar swarm comb drone wax apiary larva frame smoker forage",
    "space": "orbit rocket shuttle launch satellite booster payload lunar capsule astronaut comet probe fuel crew moon",
    "money": "invoice payment ledger refund credit balance audit tax receipt budget account debt interest loan salary",
}
COMMON = "report note week team update review plan result meeting summary the of and with for"


def documents(count=200, seed=0, prefix="d"):
    rng = random.Random(seed)
    made = []
    for number in range(count):
        label = list(TOPICS)[number % len(TOPICS)]
        own = TOPICS[label].split()
        words = rng.choices(rng.sample(own, 7), k=20) + rng.choices(COMMON.split(), k=12)
        rng.shuffle(words)
        made.append(
            {
                "id": f"{prefix}{number}",
                "title": " ".join(rng.sample(own, 2)).capitalize(),
                "text": " ".join(words) + ".",
                "labels": [label],
                "metadata": {"year": 2015 + number % 10, "number": number},
            }
        )
    return made


def ids(reply):
    return [hit["id"] for hit in reply["hits"]]
