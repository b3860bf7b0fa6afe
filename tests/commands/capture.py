"""Runs a command and prints how many bytes it sent over TCP. Start it in a network namespace of its own.

It counts each stream's sequence space, so a segment that is sent twice counts once.
"""

import socket
import struct
import subprocess
import sys
from contextlib import suppress

ETH_P_IP, SO_RCVBUFFORCE, SYN = 0x0800, 33, 2

subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK, socket.htons(ETH_P_IP))
tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 256 << 20)
subprocess.run(sys.argv[1:], check=True)

starts: dict[bytes, int] = {}
lengths: dict[bytes, int] = {}
with suppress(BlockingIOError):
    while packet := tap.recv(128):
        ip_header = (packet[0] & 15) * 4
        ports, sequence, offset, flags = struct.unpack_from("!4sI4xBB", packet, ip_header)
        data = int.from_bytes(packet[2:4], "big") - ip_header - (offset >> 4) * 4
        if flags & SYN:
            starts[ports] = sequence + 1
        elif data:
            lengths[ports] = max(lengths.get(ports, 0), (sequence + data - starts[ports]) % 2**32)
print(sum(lengths.values()))
