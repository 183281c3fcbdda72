"""Best of N: prepare one desktop, try a candidate in each of its copies at once, and go on with the winner."""

import asyncio

import deskd

CANDIDATES = ["sort numbers", "sort -n numbers", "sort -rn numbers"]
CHECKER = "head -c 1000 ~user/sorted | awk 'NR <= 12 && $0 == NR { right++ } END { print right / (NR > 12 ? NR : 12) }'"


async def score(copy: deskd.AsyncEnv, candidate: str) -> float:
    await copy.exec(f"{candidate} >sorted")
    verdict = await copy.verify(CHECKER, files=["sorted"], range=[0, 1])
    return float("-inf") if verdict["reward"] is None else verdict["reward"]


async def main() -> None:
    async with deskd.AsyncClient() as client:
        env = await client.create(ttl=600)
        await env.exec("seq 12 | shuf >numbers", check=True)
        copies = await env.fork(len(CANDIDATES), close_parent=True, ttl=600)

        rewards = await asyncio.gather(*map(score, copies, CANDIDATES))
        for reward, candidate in zip(rewards, CANDIDATES, strict=True):
            print(f"{reward:.2f}  {candidate}")

        best = copies.pop(rewards.index(max(rewards)))
        await asyncio.gather(*(copy.close() for copy in copies))
        print("the best copy has:", *(await best.read_file("sorted")).decode().split())


asyncio.run(main())
