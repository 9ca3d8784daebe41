import errno
import os
import pickle
import shutil
import subprocess
import threading
import uuid

import pytest

from farreach.core.errors import InputError
from farreach.core.storage.bucket import Bucket
from farreach.deploy.runtimes.private_ray import free_port
from farreach.replay.log.bucket_log import BucketLog
from farreach.replay.log.records import LogError
from farreach.replay.log.redis_log import RedisLog
from farreach.replay.log.redis_logs import RedisLogs
from farreach.replay.log.redis_server import Server
from farreach.replay.shard import Shard
from tests.rollouts import SPEC, file_log, labelled


def claim(server, run, generation):
    return RedisLog(server, run).claim(uuid.uuid4().hex, generation)


@pytest.fixture(params=["files", "redis", "two redis", pytest.param("s3", marks=pytest.mark.long)])
def log(request, tmp_path):
    if request.param == "files":
        return file_log(tmp_path)
    if request.param == "s3":
        return BucketLog(Bucket.at(request.getfixturevalue("s3"))).claim(1)
    if request.param == "two redis":
        start = request.getfixturevalue("start_redis")
        return RedisLogs.on([Server(start().url, None, 5) for _ in "ab"], "run").claim("token", 1)
    return claim(Server(request.getfixturevalue("start_redis")().url, None, 5), "run", 1)


def tickets(log):
    return [entry.ticket for entry in log.contents().entries]


def test_any_number_of_shards_shares_out_a_log(log):
    old = [Shard(SPEC, 999, log.admit(at, 0), at, 2) for at in range(2)]
    for ticket in range(6):
        old[ticket % 2].insert(labelled(ticket, [ticket + 1]))
    new = [Shard(SPEC, 999, log.admit(at, 1), at, 3) for at in range(3)]
    assert [shard.level().transitions for shard in new] == [1 + 4, 2 + 5, 3 + 6]


def test_the_log_is_trimmed_with_the_ring(log):
    shard = Shard(SPEC, 30, log.admit(0, 0))
    for ticket in range(20):
        shard.insert(labelled(ticket, [8]))
    assert tickets(log) == [17, 18, 19]
    assert log.contents().trimmed == 16


def test_a_replaced_shard_that_wakes_can_neither_add_nor_trim(log):
    writer = pickle.loads(pickle.dumps(log.admit(0, 0)))
    old = Shard(SPEC, 99, writer)
    old.insert(labelled(0, [3]))
    log.admit(0, 1)
    with pytest.raises(LogError, match="taken its place"):
        old.insert(labelled(1, [3]))
    with pytest.raises(LogError, match="taken its place"):
        writer.trim(log.contents().entries)
    assert tickets(log) == [0]


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b.replace(b"@@", b"@A")])
def test_a_damaged_record_is_named_and_never_loaded(tmp_path, damage):
    log = file_log(tmp_path)
    Shard(SPEC, 99, log.admit(0, 0)).insert(labelled(7, [3]))
    (path,) = log.folder.glob("*.npz")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(LogError, match=r"0000000007.* is damaged"):
        Shard(SPEC, 99, log.admit(0, 1))


def test_a_write_cut_short_by_a_full_disk_is_not_acknowledged_and_leaves_nothing(
    tmp_path, monkeypatch
):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    log = file_log(tmp_path)
    shard = Shard(SPEC, 99, log.admit(0, 0))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(LogError, match=r"No space left.*resume"):
            shard.insert(labelled(0, [3]))
    assert shard.level().transitions == 0
    shard.insert(labelled(1, [2]))
    assert Shard(SPEC, 99, log.admit(0, 1)).level().transitions == 2


def test_a_node_without_the_run_directory_is_told_so(tmp_path):
    writer = file_log(tmp_path / "run").admit(0, 0)
    shutil.rmtree(tmp_path / "run")
    with pytest.raises(LogError, match=r"does not mount.*replay\.redis_url"):
        Shard(SPEC, 99, writer)


def test_runs_share_a_redis_without_meeting_and_a_new_driver_shuts_out_the_old(start_redis):
    server = Server(start_redis().url, None, 5)
    first, other = claim(server, "a", 1), claim(server, "b", 1)
    shard = Shard(SPEC, 99, first.admit(0, 0))
    shard.insert(labelled(0, [3]))
    assert tickets(other) == []
    second = claim(server, "a", 2)
    for stale in (
        lambda: shard.insert(labelled(1, [3])),
        lambda: first.admit(0, 1),
        lambda: claim(server, "a", 2),
    ):
        with pytest.raises(LogError, match="taken its place"):
            stale()
    assert tickets(second) == [0]


def test_servers_share_out_a_log_and_may_be_added_and_reordered(start_redis):
    servers = [Server(start_redis().url, None, 5) for _ in range(3)]
    shard = Shard(SPEC, 40, RedisLogs.on(servers[:2], "run").claim("first", 1).admit(0, 0))
    for ticket in range(4):
        shard.insert(labelled(ticket, [8]))
    assert [tickets(RedisLog(server, "run")) for server in servers] == [[0, 2], [1, 3], []]
    log = RedisLogs.on(servers[::-1], "run")
    assert log.claimant() == ("first", 1)
    shard = Shard(SPEC, 40, log.claim("second", 2).admit(0, 0))
    assert shard.level().transitions == 32
    for ticket in range(4, 7):
        shard.insert(labelled(ticket, [8]))
    assert [tickets(RedisLog(server, "run")) for server in servers] == [[5], [3, 4], [6]]
    assert log.contents().trimmed == 2


@pytest.mark.slow
def test_an_insert_waits_out_a_redis_restart_but_not_a_lost_redis(start_redis):
    redis = start_redis()
    log = claim(Server(redis.url, None, 2), "run", 1)
    shard = Shard(SPEC, 99, log.admit(0, 0))
    shard.insert(labelled(0, [3]))
    redis.close()
    back = threading.Timer(0.3, redis.start)
    back.start()
    shard.insert(labelled(1, [3]))
    back.join()
    assert tickets(log) == [0, 1]
    redis.close()
    with pytest.raises(LogError, match="gave no answer for 2 s"):
        shard.insert(labelled(2, [3]))


def test_a_redis_that_evicts_is_refused(start_redis):
    with pytest.raises(InputError, match=r"allkeys-lru.*noeviction"):
        Server(start_redis("--maxmemory-policy", "allkeys-lru").url, None, 5).doubts(
            0, vouched=True
        )


def test_a_full_redis_says_how_to_make_room(start_redis):
    server = Server(start_redis().url, None, 5)
    shard = Shard(SPEC, 99, claim(server, "run", 1).admit(0, 0))
    server.run(lambda redis: redis.config_set("maxmemory", 1))
    with pytest.raises(LogError, match=r"is full.*unlink the keys farreach:\{ID\}"):
        shard.insert(labelled(0, [3]))


def test_a_wrong_password_is_named_but_not_quoted(start_redis):
    url = start_redis("--requirepass", "right").url
    with pytest.raises(InputError, match="refused the password") as refusal:
        Server(url.replace("//", "//:hunter2@"), None, 5).doubts(0, vouched=True)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.slow
def test_tls_is_used_and_verified(start_redis, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl: sudo apt-get install openssl")
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True)
    start_redis(
        *("--tls-port", str(port), "--tls-auth-clients", "no", "--requirepass", "secret"),
        *("--tls-cert-file", str(certificate), "--tls-key-file", str(key)),
    )
    url = f"rediss://127.0.0.1:{port}"
    log = claim(Server(f"{url}?ssl_ca_certs={certificate}", "secret", 5), "run", 1)
    Shard(SPEC, 99, log.admit(0, 0)).insert(labelled(4, [3]))
    assert tickets(log) == [4]
    with pytest.raises(InputError, match="CERTIFICATE_VERIFY_FAILED"):
        Server(url, "secret", 0.1).doubts(0, vouched=True)


def test_a_slow_actors_rollout_is_stored_or_else_not_acknowledged(tmp_path):
    log = file_log(tmp_path)
    shard = Shard(SPEC, 30, log.admit(0, 0))
    for ticket in (2, 3, 4, 5, 0):
        assert shard.insert(labelled(ticket, [8]))
    assert tickets(log) == [0, 4, 5]
    assert Shard(SPEC, 30, log.admit(0, 1)).insert(labelled(1, [8])) is None


@pytest.mark.slow
def test_a_full_redis_can_be_claimed_and_trimmed(start_redis):
    server = Server(start_redis().url, None, 5)
    shard = Shard(SPEC, 99, claim(server, "run", 1).admit(0, 0))
    for ticket in range(4):
        shard.insert(labelled(ticket, [8]))
    server.run(lambda redis: redis.config_set("maxmemory", 1))
    log = claim(server, "run", 2)
    Shard(SPEC, 20, log.admit(0, 0))  # with a smaller ring
    assert (tickets(log), log.contents().trimmed) == ([2, 3], 1)


@pytest.mark.slow
def test_writers_that_redis_has_forgotten_go_on_and_still_shut_out_earlier_ones(start_redis):
    redis = start_redis()
    server = Server(redis.url, None, 5)
    deposed, log = claim(server, "run", 1).admit(0, 5), claim(server, "run", 2)
    stale, current = (Shard(SPEC, 99, log.admit(0, incarnation)) for incarnation in (0, 1))
    redis.ask("FLUSHALL")
    current.insert(labelled(0, [3]))
    for shard in (stale, Shard(SPEC, 99, deposed)):
        with pytest.raises(LogError, match="taken its place"):
            shard.insert(labelled(1, [3]))
    assert tickets(log) == [0]


@pytest.mark.slow
def test_an_address_that_stays_a_replicas_is_named(start_redis):
    primary, replica = start_redis(), start_redis()
    replica.follow(primary)
    with pytest.raises(LogError, match=r"took no writes for 0.3 s.*leads to the primary"):
        claim(Server(replica.url, None, 0.3), "run", 1)
