"""Rollouts whose every row says where it came from, and shards to put them in."""

import numpy as np

from farreach.core.batches import Order, Request
from farreach.core.rollout import Rollout
from farreach.core.staging import Stage
from farreach.core.task import TaskSpec
from farreach.replay.client import LocalLinks, ReplayClient
from farreach.replay.log.file_log import FileLog
from farreach.replay.shard import Shard

# An observation is (ticket, episode, step, domain), and a goal is its first three.
SPEC = TaskSpec((4,), (3,), pixels=False, action_size=1, episode_steps=8, domains=3)


def labelled(ticket, lengths, domains=(0,), terminated=False):
    states = [(ticket, at, step) for at, length in enumerate(lengths) for step in range(length + 1)]
    observation = np.array([[(*state, domain) for state in states] for domain in domains], "f4")
    return Rollout(
        ticket=ticket,
        actor=0,
        incarnation=0,
        version=0,
        domains=np.array(domains),
        lengths=np.array(lengths),
        action=np.array([[step] for length in lengths for step in range(length)], "f4"),
        observation=observation,
        achieved=observation[..., :3],
        desired=np.array([[(ticket, at, -1) for at in range(len(lengths))] for _ in domains], "f4"),
        terminated=np.full((len(domains), len(lengths)), terminated),
    )


def file_log(folder):
    (folder / "stage").mkdir(parents=True, exist_ok=True)
    return FileLog(folder / "log", Stage(folder / "stage"))


def replay_of(folder, rollouts, shards=1, capacity=10_000, spec=SPEC):
    log = file_log(folder)
    held = {at: Shard(spec, capacity, log.admit(at, 0), at, shards) for at in range(shards)}
    client = ReplayClient(LocalLinks(held), spec.domains)
    for rollout in rollouts:
        client.insert(rollout.ticket % shards, rollout)
    return client


def draw(client, size, *fields, version=None, seed=0, **request):
    order = Order({"it": Request(size, fields, **request)}, 1, seed, version)
    return {field: values[0] for field, values in client.fetch(order)["it"].items()}
