"""A network of hosts, each a network namespace, whose links have a delay and can be cut.

The program makes the namespaces inside a user namespace of its own, and passes the packets between them. So it needs
no privilege, and nothing in it can reach any other address.
"""

import collections
import fcntl
import ipaddress
import json
import os
import select
import struct
import subprocess
import sys
import time

TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001
MTU = 65000


def address_of(host, ipv6=False):
    """They come from the ranges that are set aside for documentation."""
    return f"2001:db8::{host + 1}" if ipv6 else f"192.0.2.{host + 1}"


class Network:
    def __init__(self, hosts, delay):
        command = ["unshare", "--user", "--map-root-user", "--net", sys.executable, __file__, str(hosts), str(delay)]
        path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
        self.router = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={**os.environ, "PATH": path}
        )
        self.namespaces = json.loads(self.router.stdout.readline())

    def on(self, host):
        """The words that make a command run on that host."""
        folder = f"/proc/{self.router.pid}"
        namespaces = [f"--user={folder}/ns/user", f"--net={folder}/fd/{self.namespaces[host]}"]
        return ["nsenter", *namespaces, "--preserve-credentials"]

    def cut_off(self, *hosts):
        """Drops the packets of these hosts, and of no others."""
        print(json.dumps(hosts), file=self.router.stdin, flush=True)

    def close(self):
        self.router.kill()
        self.router.communicate()


def make_host(host):
    """Returns its namespace, and the device that its packets pass through."""
    os.unshare(os.CLONE_NEWNET)
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", b"wire", TUN_WITHOUT_HEADER))
    commands = f"""
        link set lo up
        link set wire up mtu {MTU}
        address add {address_of(host)}/24 dev wire
        address add {address_of(host, ipv6=True)}/64 dev wire nodad
    """
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
    return os.open("/proc/self/ns/net", os.O_RDONLY), device


def route(hosts, delay):
    namespaces, devices = zip(*map(make_host, range(hosts)), strict=True)
    print(json.dumps(namespaces), flush=True)
    by_address = {
        ipaddress.ip_address(address_of(host, ipv6)).packed: device
        for host, device in enumerate(devices)
        for ipv6 in (False, True)
    }
    on_the_way, cut = collections.deque(), set()
    while True:
        wait = max(on_the_way[0][0] - time.monotonic(), 0) if on_the_way else None
        for source in select.select([0, *devices], [], [], wait)[0]:
            data = os.read(source, MTU)
            if source == 0:
                if not data:
                    return
                cut = {devices[host] for host in json.loads(data.splitlines()[-1])}
            elif target := by_address.get(data[16:20] if data[0] >> 4 == 4 else data[24:40]):
                if not cut & {source, target}:
                    on_the_way.append((time.monotonic() + delay, target, data))
        while on_the_way and on_the_way[0][0] <= time.monotonic():
            os.write(*on_the_way.popleft()[1:])


if __name__ == "__main__":
    route(int(sys.argv[1]), float(sys.argv[2]))
