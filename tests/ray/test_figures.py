"""What Ray adds to an episode and a step. With --capture=no these print the manual's figures."""

import re
import statistics
import time
from pathlib import Path

import deskd.gym
import deskd.ray

import deskd


def median_ms(work, times):
    samples = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        samples.append(time.perf_counter() - began)
    return 1000 * statistics.median(samples)


def private_mib(pid):
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(r"^Pss_Anon: +(\d+)", text, re.MULTILINE)[1]) // 1024


def test_an_episode_costs_little_more_than_on_one_host(nodes):
    def episode(desktop):
        desktop.exec("true")

    def direct():
        with client.create() as desktop:
            episode(desktop)

    with deskd.Client() as client, deskd.ray.Pool() as pool:
        alone, pooled = median_ms(direct, 15), median_ms(lambda: pool.submit(episode).result(), 15)
        began = time.process_time()
        pool.map(lambda desktop, _: episode(desktop), range(30))
        driver = (time.process_time() - began) / 30 * 1000
        fixed = [private_mib(nodes[1].pids(name)[-1]) for name in ("ray::Keeper", "_janitor")]
    print(f"\nan episode: {alone:.0f} ms alone, {pooled:.0f} in a pool, {driver:.1f} of the driver's CPU")
    print(f"the keeper and the janitor: {fixed} MiB")
    assert pooled < 2 * alone


def test_a_step_costs_little_more_than_on_one_host(nodes):
    def make():
        return deskd.gym.Env("default", "echo 1", settle=0, max_steps=1000)

    def step_ms(envs):
        envs.reset()
        began = time.process_time()
        elapsed = median_ms(lambda: envs.step([move] * envs.num_envs), 100)
        return elapsed, (time.process_time() - began) * 10 / envs.num_envs

    move = deskd.gym.action(deskd.gym.Kind.MOVE, (5, 5))
    envs = deskd.gym.VectorEnv([make])
    alone, _ = step_ms(envs)
    envs.close()
    with deskd.ray.Pool() as pool:
        envs = pool.vector_env([make])
        pooled, _ = step_ms(envs)
        envs.close()
        _, driver = step_ms(pool.vector_env([make] * 6))
        worker = statistics.median(map(private_mib, nodes[1].pids("ray::EnvWorker")))
    print(f"\na step: {alone:.0f} ms alone, {pooled:.0f} in a pool; {driver:.1f} of the driver's CPU for each of 6")
    print(f"a worker: {worker} MiB")
    assert pooled < 3 * alone


def test_a_long_queue_is_taken_and_cancelled_quickly(nodes):
    with deskd.ray.Pool() as pool:
        began = time.monotonic()
        futures = [pool.submit(lambda desktop: time.sleep(600)) for _ in range(2000)]
        submitted = time.monotonic() - began
        pool.close()
    print(f"\n2,000 episodes: queued in {submitted:.1f} s, cancelled by {time.monotonic() - began:.1f}")
    assert all(future.cancelled() for future in futures) and time.monotonic() - began < 60
