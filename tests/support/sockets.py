"""Inspects the sockets of a subprocess."""

import contextlib
import ipaddress

import psutil


def list_listening_addresses(process):
    """Returns the IP address and port of each TCP server of `process` and its descendants."""
    connections = []
    with contextlib.suppress(psutil.Error):  # a process has exited
        parent = psutil.Process(process.pid)
        for member in [parent, *parent.children(recursive=True)]:
            connections += member.net_connections("tcp")
    return {
        (ipaddress.ip_address(x.laddr.ip.removeprefix("::ffff:")), x.laddr.port)
        for x in connections
        if x.status == psutil.CONN_LISTEN
    }
