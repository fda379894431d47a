"""One call by the MCP SDK's own client."""

import json

import anyio.from_thread
from mcp import Client


def called(server, tool, arguments):
    """Return the tool's reply, or the text of its error."""

    async def call():
        async with Client(server) as client:
            return await client.call_tool(tool, arguments)

    # The browser's driver keeps an event loop running in the tests' own thread.
    with anyio.from_thread.start_blocking_portal() as portal:
        result = portal.call(call)
    return result.content[0].text if result.is_error else json.loads(result.content[0].text)
