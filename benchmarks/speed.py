"""Reconstruction speed, beside PyProximal's total variation and the dense form of `bayes`."""

import threading
import time
import tracemalloc
from collections.abc import Callable

import numpy as np
from common import PLATE, PeerTV, measure, psnr, scenes, seconds

from maskraster.recon.arrays import Floats
from maskraster.recon.measurements import Measurements
from maskraster.recon.orders import plan_positions
from maskraster.recon.pipeline import Memory, reconstruct
from maskraster.recon.plates import make_plate
from maskraster.recon.preprocessing.preparation import prepare
from maskraster.recon.problem import Problem
from maskraster.recon.solvers import bayes


def dense_bayes(problem: Problem) -> Floats:
    """The same prior and rounds, with the N x N posterior covariance that the paper works with."""
    prior, matrix = bayes.HighPassPrior(problem), problem.sensing.matrix()
    weighted = matrix.T / problem.noise_variance
    information = weighted @ matrix
    for _ in range(bayes.ROUNDS):
        covariance = np.linalg.inv(information + prior.precision().toarray())
        mean = covariance @ (weighted @ problem.values)
        prior.update(prior.filters @ mean, prior.filters.multiply(prior.filters @ covariance).sum(axis=1))
    return mean.reshape(problem.sensing.shape)


def live_update_times(measurements: Measurements, step: int, updates: int) -> list[float]:
    """Of the last updates of a scan that is previewed every `step` readings."""
    memory, times = Memory(), []
    for count in range(len(measurements) - (updates + 1) * step, len(measurements) + 1, step):
        so_far, start = measurements.take(np.arange(count)), time.perf_counter()
        reconstruct(so_far, live=True, memory=memory)
        times.append(time.perf_counter() - start)
    return times[2:]


def longest_stall_s(action: Callable[[], object]) -> float:
    """How long another thread is kept waiting while the action runs."""
    worker, longest = threading.Thread(target=action), 0.0
    worker.start()
    while worker.is_alive():
        start = time.perf_counter()
        time.sleep(0.001)
        longest = max(longest, time.perf_counter() - start - 0.001)
    return longest


def summary(times: list[float]) -> str:
    return f"median {1000 * np.median(times):.0f} ms, mean {1000 * np.mean(times):.0f}, worst {1000 * max(times):.0f}"


def main() -> None:
    scene = scenes(1, "blurred")[0]
    measurements = measure(scene, 353)
    peer = PeerTV(measure(scene, plan_positions(PLATE.shape, 353, "equal")))
    print(f"41 x 43, 353 readings\n  one PyProximal TV solve  {1000 * seconds(lambda: peer.solve(0.002)):.0f} ms")
    print(f"  live update              {summary(live_update_times(measurements, 1, 60))}")
    print(f"  live image from nothing  {1000 * seconds(lambda: reconstruct(measurements, live=True)):.0f} ms")
    print(f"  final image              {1000 * seconds(lambda: reconstruct(measurements)):.0f} ms")
    print(f"  longest stall of another thread  {1000 * longest_stall_s(lambda: reconstruct(measurements)):.1f} ms")

    chosen = scenes(6)
    problems = [prepare(measure(scene, 353)).problem for scene in chosen]
    for name, solve in (("bayes", lambda problem: bayes.solve(problem).image), ("its dense form", dense_bayes)):
        start = time.perf_counter()
        images = [problem.in_own_units(solve(problem)) for problem in problems]
        each_s, quality = (
            (time.perf_counter() - start) / len(chosen),
            np.mean(list(map(psnr, images, chosen, strict=True))),
        )
        print(f"  {name:24} {1000 * each_s:.0f} ms, {quality:.2f} dB", flush=True)

    plate = make_plate(101)
    large = measure(scenes(1, "blurred", plate.shape)[0], 2081, plate=plate)
    print(f"101 x 103, 2081 readings\n  live update              {summary(live_update_times(large, 40, 8))}")
    print(f"  final image              {seconds(lambda: reconstruct(large), runs=1):.1f} s")
    print(f"  longest stall of another thread  {1000 * longest_stall_s(lambda: reconstruct(large)):.1f} ms")
    tracemalloc.start()
    reconstruct(large)
    print(f"  peak memory in arrays    {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
