"""Sends the profiles that no healthy recording gives, for the browser tests: invented.py INGEST SCENE"""

import random
import sys

from harness.wire import Client, Location, LocationKind, Profile, Sample, Thread, now_us

HOSTILE_NAMES: list[str | bytes] = [
    "</script><script>alert(1)</script>",
    "<!--\"quoted'",
    "bell\x07\u202ereversed",
    b"broken\xff\xfe",
]


def flawed(client: Client) -> None:
    stacks: list[tuple[list[str | Location], int]] = [
        ([Location(kind=LocationKind.LOST)], 10),
        ([Location(kind=LocationKind.TRUNCATED), "deep"], 20),
        (["main", Location(module="stripped", address=0x1A40)], 30),
        (["main", Location("handle", module="app.py", kind=LocationKind.INTERPRETED)], 20),
        (["main", Location("schedule", module="[kernel]", kind=LocationKind.KERNEL)], 20),
    ]
    client.store(Profile([Sample(stack, count) for stack, count in stacks], service="flawed"))


def hostile(client: Client) -> None:
    markup = '<img src=x onerror="alert(1)">'
    thread = Thread(1, 1, name=markup, process=markup)
    samples = [
        Sample(["main", Location(name, module=markup)], thread=thread, time_us=now_us() - index * 10_000)
        for index, name in enumerate(HOSTILE_NAMES)
    ]
    client.store(Profile(samples, service="hostile", labels={"host": markup}, period=10_000_000))


def uncounted(client: Client) -> None:
    for version, weight in (("1", 10), ("2", 30)):
        samples = [Sample("main;grow", weight), Sample("main;stay", 10)]
        client.store(Profile(samples, service="uncounted", labels={"version": version}, uncounted=True))


def huge(client: Client) -> None:
    """More than a million nodes: each stack leaves the common ones at a random depth, and goes on for 12 frames."""
    rng = random.Random(1)
    for _ in range(20):
        samples = []
        for _ in range(4500):
            trunk = [f"layer_{depth}_{int(rng.expovariate(1.2))}" for depth in range(rng.randrange(4, 16))]
            twig = [f"helper_{rng.randrange(5000)}" for _ in range(12)]
            samples.append(Sample(["main", *trunk, *twig], count=int(rng.paretovariate(1.5))))
        client.store(Profile(samples, service="huge", period=10_000_000))


def troubles(client: Client) -> None:
    flawed(client)
    hostile(client)
    uncounted(client)
    client.status(clock_correction_us=90_000_000, hz=99, dropped=12)


if __name__ == "__main__":
    with Client(sys.argv[1], host="invented") as connected:
        {"troubles": troubles, "huge": huge}[sys.argv[2]](connected)
