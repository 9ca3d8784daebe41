"""Forms the learners' `torch.distributed` group, listening on the node's own address alone."""

import ipaddress
import os
import socket
import tempfile
from datetime import timedelta
from pathlib import Path

import psutil
import torch.distributed as dist
from torch._C._distributed_c10d import FileStore, Store, TCPStore

from farreach.learners.base.group import Group


class Meeting:
    def __init__(self, group: Group, device: str) -> None:
        self._group, self._backend = group, "nccl" if device == "cuda" else "gloo"
        self._store: Store | None = None

    def host(self, address: str) -> str:
        """On the first learner: open a new place to meet at, and name it."""
        if self._group.size == 1:
            return ""
        if ipaddress.ip_address(address).is_loopback:
            # One machine. A TCP store would ask the name server who its clients are.
            return str(Path(tempfile.mkdtemp(prefix="learners-"), "store"))
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, 0), family=family)
        port = listener.getsockname()[1]
        self._store = TCPStore(
            address,
            port,
            is_master=True,
            wait_for_workers=False,
            master_listen_fd=listener.detach(),
        )
        return f"{address}:{port}"

    def join(self, place: str, address: str, seconds: float) -> None:
        if self._group.size == 1:
            return
        for name, held in psutil.net_if_addrs().items():
            if any(each.address == address for each in held):
                os.environ.setdefault(f"{self._backend.upper()}_SOCKET_IFNAME", name)
        if Path(place).is_absolute():
            self._store = FileStore(place, self._group.size)
        elif self._store is None:
            host, _, port = place.rpartition(":")
            self._store = TCPStore(host, int(port))
        dist.init_process_group(
            self._backend,
            store=self._store,
            rank=self._group.rank,
            world_size=self._group.size,
            timeout=timedelta(seconds=seconds),
        )
