"""Keeps the unauthenticated gRPC servers of a local Beam run off the network."""

import contextlib
from collections.abc import Iterator
from typing import Any

import grpc


@contextlib.contextmanager
def listen_on_loopback() -> Iterator[None]:
    """Binds servers that ask for all interfaces to `localhost`, to which Beam's workers connect.

    Beam has no option for the address.
    """
    create_server = grpc.server

    def create_loopback_server(*arguments: Any, **options: Any) -> Any:
        server = create_server(*arguments, **options)
        add_port = server.add_insecure_port
        server.add_insecure_port = lambda address: add_port(address.replace("[::]", "localhost"))
        return server

    grpc.server = create_loopback_server
    try:
        yield
    finally:
        grpc.server = create_server
