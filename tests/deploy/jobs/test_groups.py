import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farreach.deploy.jobs.groups import worker_groups
from farreach.deploy.runtimes.runtime import Demand

GIB = 2**30


def demand(role, most):
    cpus = st.sampled_from([0.25, 0.5, 1, 2, 3])
    return st.builds(
        Demand, st.just(role), st.integers(1, most), cpus, st.just(0), st.integers(1, 8 * GIB)
    )


@pytest.mark.slow
@settings(max_examples=150)
@given(
    st.tuples(
        demand("actor", 30), demand("shard", 5), demand("learner", 3), demand("evaluator", 1)
    ),
    st.integers(1, 8),
    st.randoms(),
)
def test_pods_hold_the_workers_wherever_ray_puts_them(demands, pod_cpus, random):
    (group,) = worker_groups(demands, pod_cpus)
    assert group.cpus <= max(pod_cpus, *(-(-want.cpus // 1) for want in demands))
    workers = [want for want in demands for _ in range(want.count)]
    random.shuffle(workers)
    pods = [[] for _ in range(group.replicas)]
    for worker in workers:
        room = [pod for pod in pods if sum(w.cpus for w in pod) + worker.cpus <= group.cpus]
        assert room
        random.choice(room).append(worker)
    assert max(sum(worker.memory for worker in pod) for pod in pods) <= group.memory


def test_equal_workers_waste_no_pod_and_each_gpu_learner_gets_its_own():
    demands = [
        Demand("actor", 9, 1, 0, GIB),
        Demand("shard", 2, 1, 0, 2 * GIB),
        Demand("evaluator", 1, 1, 0, GIB),
        Demand("learner", 2, 2, 1, 4 * GIB),
    ]
    cpu, gpu = worker_groups(demands, 4)
    assert (cpu.replicas, cpu.cpus, cpu.gpus, cpu.memory) == (3, 4, 0, 6 * GIB)
    # With room for the one shard that Ray may spread to it.
    assert (gpu.replicas, gpu.cpus, gpu.gpus, gpu.memory) == (2, 3, 1, 6 * GIB)
