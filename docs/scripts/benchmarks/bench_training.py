"""ResNet18 steps on three sources, against a plain torch loop and DomainBed. Each runs in a process of its own."""

import multiprocessing
import os
import sys
import time
from functools import partial

BATCH, SOURCES, CLASSES = 63, 3, 5


def clips_a_second(step, rounds=7):
    import torch

    times = []
    for number in range(rounds):
        start = time.perf_counter()
        step(number)
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return BATCH / sorted(times[2:])[(rounds - 2) // 2]


def ours(method, precision):
    import numpy as np

    from sertool.cli.tuning import tune_process
    from sertool.device import choose_device
    from sertool.methods.recipe import make_recipe
    from sertool.neural.batches import Examples
    from sertool.neural.loop import Training

    tune_process()  # as the command does
    rows, settings = np.arange(300), make_recipe(method, {"precision": precision}, holds="logmel").settings
    inputs = np.fromiter(np.random.default_rng(0).standard_normal((300, 200, 128), np.float32), object)
    examples = Examples(inputs, rows % CLASSES, rows % SOURCES, rows % 9)
    return clips_a_second(Training("resnet18", settings, examples, CLASSES, 0, choose_device()).take_step, 11)


def random_batch():
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.randn(BATCH, 1, 128, 126, device=device), torch.arange(BATCH, device=device) % CLASSES


def plain():
    import timm
    import torch

    inputs, labels = random_batch()
    network = timm.create_model("resnet18", in_chans=1, num_classes=CLASSES).to(inputs.device)
    optimizer = torch.optim.Adam(network.parameters())

    def step(_):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(inputs), labels).backward()
        optimizer.step()

    return clips_a_second(step)


def domainbed(name):
    import torchvision

    sys.path.insert(0, os.environ["DOMAINBED"])
    from domainbed import algorithms, hparams_registry, networks

    # Random weights cost the same and need no download. It picks a ResNet only for inputs of 224 x 224.
    torchvision.models.resnet18 = partial(lambda make, **_: make(), torchvision.models.resnet18)
    networks.Featurizer = networks.ResNet
    settings = hparams_registry.default_hparams(name, "PACS")
    settings |= {"resnet18": True, "resnet50_augmix": False, "freeze_bn": False, "n_meta_test": 1}
    inputs, labels = random_batch()
    algorithm = getattr(algorithms, name)((1, 128, 126), CLASSES, SOURCES, settings).to(inputs.device)
    return clips_a_second(
        lambda _: algorithm.update(list(zip(inputs.chunk(SOURCES), labels.chunk(SOURCES), strict=True)))
    )


def apart(work, *arguments):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def run(bench):
    names = {"erm": None, "mldg": "MLDG", "selfreg": "SelfReg", "rsc": "RSC"}
    theirs = {method: apart(domainbed, name) for method, name in names.items() if name and os.environ.get("DOMAINBED")}
    loop = apart(plain)
    for precision in ("auto", "float32"):
        speeds = {method: apart(ours, method, precision) for method in names}
        for method, speed in speeds.items():
            line = f"{method} step, precision {precision}: {speed:.0f} clips/s, {speed / loop:.2f}x a plain loop"
            line += f", costs {speeds['erm'] / speed:.2f}x erm"
            print(line + (f", {speed / theirs[method]:.2f}x DomainBed" if method in theirs else ""))
