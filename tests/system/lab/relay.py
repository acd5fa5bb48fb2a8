"""relay.py FOLDER NETNS ADDRESS PORT: the process behind a Forward."""

import asyncio
import contextlib
import ctypes
import socket
import sys
from pathlib import Path

CLONE_NEWNET = 0x40000000


def listen_and_enter(netns):
    """A socket stays in the network where it was made, so only the listener is outside the lab."""
    listener = socket.create_server(("127.0.0.1", 0))
    with open(netns) as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), f"cannot enter {netns}")
    return listener


async def copy(reader, writer, state_file):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while (data := await reader.read(65536)) and (state := state_file.read_text()) != "closed":
            if state == "open":
                writer.write(data)
                await writer.drain()


async def serve(folder, netns, address, port):
    async def connect(from_client, to_client):
        with contextlib.closing(to_client), contextlib.suppress(OSError):
            from_host, to_host = await asyncio.open_connection(address, int(port))
            await asyncio.gather(copy(from_client, to_host, state_file), copy(from_host, to_client, state_file))

    state_file = Path(folder, "state")
    listener = listen_and_enter(netns)
    server = await asyncio.start_server(connect, sock=listener)
    Path(folder, "port").write_text(str(listener.getsockname()[1]))
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:]))
