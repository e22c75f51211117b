"""Run by the Python of scripts/a2a-0.3: sends, streams, gets and cancels, and prints what it sees."""

import asyncio
import sys

import httpx
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory, create_text_message_object
from a2a.types import TaskIdParams, TaskQueryParams


async def main(url, token):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        print(card.protocol_version, card.name, len(card.capabilities.extensions))

        def client(**config):
            return ClientFactory(ClientConfig(httpx_client=http, **config)).create(card)

        def send(text, **config):
            return client(**config).send_message(create_text_message_object(content=text))

        [task] = [task async for task, _ in send("quick", streaming=False)]
        text, trailer = task.status.message.parts
        assert task.artifacts[0].parts == [text]
        print(task.status.state.value, text.root.text, trailer.root.data)
        print(*[task.status.state.value async for task, _ in send("quick", streaming=True)])
        print((await client().get_task(TaskQueryParams(id=task.id))).status.state.value)
        [task] = [task async for task, _ in send("for ever", streaming=False, polling=True)]
        print((await client().cancel_task(TaskIdParams(id=task.id))).status.state.value)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
