"""A Ray cluster of three nodes on one Linux machine, each with its own network, disk and processes.

    python benchmarks/three_nodes.py OUT loss PRESET [KEY=VALUE ...]
    python benchmarks/three_nodes.py OUT scaling PRESET [KEY=VALUE ...] [OPTIONS]

`loss` trains, and a third of the way through cuts off and destroys a node that holds a shard.
`scaling` runs `farreach bench scaling`. It needs root, iproute2 and redis-server, and OUT must be
outside /tmp. Everything happens in new namespaces, from which no other network can be reached.
"""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil

from farreach.bench.audit import audit
from farreach.bench.child import Child
from farreach.bench.redis_server import RedisServer
from farreach.config.load import load_experiment, parse_overrides
from farreach.core import machine
from farreach.deploy.runtimes.private_ray import private_environment
from farreach.deploy.training.run_writer import run_id
from farreach.replay.log.redis_log import RedisLog
from farreach.replay.log.redis_server import Server
from farreach.rundir.results import Row, row, table, write_results
from farreach.rundir.run import Run

NETWORK = "10.77.0"
APART = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True)


class Node:
    def __init__(self, index: int, out: Path) -> None:
        self.address, self._link = f"{NETWORK}.{10 + index}", f"node{index}"
        outer = psutil.Popen([*APART, "sleep", "infinity"])
        while not outer.children() or outer.children()[0].name() != "sleep":
            time.sleep(0.01)
        self._first = outer.children()[0]  # when it dies, so does all else on the node
        self.enter = ["nsenter", f"-t{self._first.pid}", "-n", "-m", "-u", "-p", "--wd"]
        pair = ["type", "veth", "peer", "name", "eth0", "netns", self._first.pid]
        run("ip", "link", "add", self._link, *pair)
        run("ip", "link", "set", self._link, "master", "switch", "up")
        run(*self.enter, "hostname", self._link)
        run(*self.enter, "ip", "address", "add", f"{self.address}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            run(*self.enter, "ip", "link", "set", link, "up")
        run(*self.enter, "ip", "route", "add", "default", "via", f"{NETWORK}.1")
        # Only the head, where the driver runs, sees the run directory.
        for folder in ["/tmp", "/dev/shm", *([out / "run"] if index else [])]:
            run(*self.enter, "mount", "-t", "tmpfs", "tmpfs", folder)
        role = (
            [f"--address={NETWORK}.10:6379"] if index else ["--head", "--include-dashboard=false"]
        )
        ray = [sys.executable, "-m", "ray.scripts.scripts", "start", *role]
        sizes = ["--num-cpus=4", f"--object-store-memory={2**28}"]  # CPUs to reserve, not real ones
        with (out / f"{self._link}.log").open("w") as log:
            command = [*self.enter, *ray, *sizes, f"--node-ip-address={self.address}"]
            subprocess.run(command, check=True, stdout=log, stderr=log)

    def destroy(self) -> None:
        run("ip", "link", "set", self._link, "down")  # first, so that nobody is told
        self._first.kill()


def loss(nodes: list[Node], arguments: list[str], out: Path, redis: RedisServer) -> list[Row]:
    budget = load_experiment(arguments[0], parse_overrides(arguments[1:])).config.budget.updates
    with closing(Child(arguments, out / "run", prefix=nodes[0].enter)) as child:
        while child.running() and not (
            child.acknowledged
            and any(at["updates"] > budget / 3 for at in Run(out / "run").metrics)
        ):
            time.sleep(1)
        places = {name: address for name, (_, address) in child.workers.copy().items()}
        holding = {at for name, at in places.items() if name.startswith("replay-shard")}
        if child.running():
            victim = next(node for node in reversed(nodes[1:]) if node.address in holding)
            print(f"Destroying {victim.address}. The workers are at {places}", flush=True)
            victim.destroy()
        child.wait()
        (out / "train.log").write_text("\n".join(child.lines))
        child.require_success()
    finished = Run(out / "run")
    log = RedisLog(Server(redis.url, None, 10), run_id(finished.path))
    found = audit(child.acknowledged, log, sum(child.held.values()))
    figures = {
        "nodes_with_shards": len(holding),
        "workers_on_lost_node": list(places.values()).count(victim.address),
        "workers_replaced": sum(each["kind"] == "restart" for each in finished.metrics),
        "episodes_acknowledged": found.acknowledged,
        "episodes_lost": found.lost,
        "episodes_doubled": found.doubled,
    }
    rows = [row(arguments[0], metric, [value]) for metric, value in figures.items()]
    evaluation = finished.evaluation or {}
    if "domains" in evaluation:
        rows.append(row("idle", "error", [evaluation["idle_error"]]))
        return rows + [row(at["name"], "error", [at["error"]]) for at in evaluation["domains"]]
    return rows + [
        row("train", "success", [at["success"]], at["high"]) for at in evaluation["bins"]
    ]


def main(out: Path, study: str, words: list[str]) -> None:
    for folder in ("run", "home"):
        (out / folder).mkdir(parents=True)
    os.environ.update(private_environment(out / "home"), RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1")
    run("ip", "link", "set", "lo", "up")
    run("ip", "link", "add", "switch", "type", "bridge")
    run("ip", "address", "add", f"{NETWORK}.1/24", "dev", "switch")
    run("ip", "link", "set", "switch", "up")
    redis = RedisServer(out / "redis", "--protected-mode", "no", host=f"{NETWORK}.1")
    nodes = [Node(index, out) for index in range(3)]
    arguments = [*words, f"ray.address={NETWORK}.10:6379", f"replay.redis_url={redis.url}"]
    if study == "scaling":
        bench = [sys.executable, "-m", "farreach", "bench", "scaling"]
        run(*nodes[0].enter, *bench, *arguments, "--out", out / "run")
    else:
        rows = loss(nodes, arguments, out, redis)
        write_results(out, "node-loss", machine.hardware(), rows, config=words)
        print(table(rows))


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[2] not in ("loss", "scaling"):
        sys.exit(__doc__)
    if not os.environ.get("FARREACH_APART"):
        os.environ["FARREACH_APART"] = "1"
        os.execvp(APART[0], [*APART, sys.executable, *sys.argv])
    main(Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3:])
