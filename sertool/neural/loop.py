"""The one training loop. It owns the optimiser, the schedule, averaging, seeding and the choice of checkpoint."""

import math
import time
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import update_bn

from sertool.device import choose_dtype
from sertool.errors import SertoolError
from sertool.methods.neural_settings import LoopSettings, MldgSettings, RscSettings, SelfregSettings, SpeakerSettings
from sertool.neural import ranks
from sertool.neural.batches import Examples, Sampler, joining_steps
from sertool.neural.erm import Erm
from sertool.neural.inference import logits_and_embeddings
from sertool.neural.margin_softmax import MarginSoftmax
from sertool.neural.mldg import Mldg
from sertool.neural.muon import Muon
from sertool.neural.network import Network, Start
from sertool.neural.rsc import Rsc
from sertool.neural.selfreg import Selfreg
from sertool.neural.spectrograms import audible, spectrogram_view
from sertool.neural.state import Arrays, Checkpoints, State, to_tensors
from sertool.progress import bar, log
from sertool.ridge import fit_standardizer

METHODS: dict[type, type[Erm]] = {
    LoopSettings: Erm,
    MldgSettings: Mldg,
    SelfregSettings: Selfreg,
    RscSettings: Rsc,
    SpeakerSettings: MarginSoftmax,
}
_CHECKS, _LONGEST_STRETCH = 20, 500  # validations in a run, and the most steps between two of them
_SWA_FROM = 0.8
_STATISTICS_CLIPS = 512


def rate_share(settings: LoopSettings, progress: float) -> float:
    """Warm-up, then cosine decay. SWA holds the rate steady while it averages."""
    if progress < settings.warmup:
        return progress / settings.warmup
    if isinstance(settings, SpeakerSettings):
        progress = max(1 - (1 - progress) / settings.decay_share, 0)
    progress = min(progress, _SWA_FROM) if settings.swa else progress
    return settings.final_rate + (1 - settings.final_rate) * (1 + math.cos(math.pi * progress)) / 2


class Training:
    def __init__(
        self, backbone: str, settings: LoopSettings, examples: Examples, class_count: int, seed: int,
        device: torch.device, imagenet: bool = False, trunk: Arrays | None = None, start: Start | None = None,
    ) -> None:  # fmt: skip
        self.settings, self.seed = settings, seed
        self.batch_size = max(settings.batch // ranks.rank_count(), 2)
        self.steps = settings.epochs * -(-len(examples.labels) // settings.batch) or settings.steps
        with torch.random.fork_rng(devices=[]):  # a caller's own random numbers are none of our business
            torch.default_generator.manual_seed(seed)
            width = len(start.head.mean) if start else examples.inputs[0][:].shape[-1]
            self.network = Network(backbone, width, class_count, settings.range_db, imagenet)
            if start:
                self.network.start_from(start)
            else:
                self.network.mean, self.network.gain = _input_statistics(examples, settings.range_db)
            self.network.compute_dtype = choose_dtype(device, settings.precision)
            self.method = METHODS[type(settings)](settings, self.network)
        if trunk:
            self.network.trunk.load_state_dict(to_tensors(trunk))
        self.view = start.view if start else partial(spectrogram_view, settings.range_db)
        self.sampler = Sampler(examples, self.method.split, device, self.view)
        sources = len(self.sampler.corpora)
        self.joining = joining_steps(sources, self.steps) if settings.idcl else [0] * sources
        trained = nn.ModuleDict({"network": self.network, "method": self.method}).to(device)
        decay = (settings.weight_decay + 2 * settings.ridge / len(examples.labels)) * self.method.loss_scale
        self.state = State(trained, _make_optimizer(settings, trained, decay, device))

    def run(self, validation: Examples | None = None, checkpoints: Checkpoints | None = None) -> Network:
        state, settings = self.state, self.settings
        if checkpoints and (saved := ranks.from_first(None if ranks.rank() else checkpoints.load())):
            state.restore(saved)
            log.info("resuming from step %d of %d", state.step, self.steps)
        stretch, saved_at = min(-(-self.steps // _CHECKS), _LONGEST_STRETCH), time.monotonic()
        with bar(None, "train", total=self.steps, initial=state.step, unit="step", delay=1) as progress:
            while state.step < self.steps and not self._out_of_patience():
                state.trained.train()
                losses = []
                for step in range(state.step, min(state.step + stretch, self.steps)):
                    losses.append(self.take_step(step))
                    progress.update()
                self._check(torch.stack(losses).mean(), state.step + len(losses), validation)
                progress.set_postfix({name: values[-1] for name, values in state.curve.items() if values}, False)
                if checkpoints and not ranks.rank() and time.monotonic() - saved_at >= settings.checkpoint_seconds:
                    checkpoints.save(state.export())
                    saved_at = time.monotonic()
        if settings.swa:
            self._finish_average()
        elif state.kept:
            self.network.load_state_dict(state.kept)
        return self.network.eval()

    def take_step(self, step: int) -> torch.Tensor:
        optimizer = self.state.optimizer
        for group in optimizer.param_groups:
            group["lr"] = self.settings.rate * rate_share(self.settings, (step + 0.5) / self.steps)
        while True:
            # Seeded by the step, so a resumed run draws what an unbroken one would have.
            random = np.random.default_rng([self.seed, ranks.rank(), step])
            optimizer.zero_grad()
            try:
                batch = self.sampler.draw(self.batch_size, sum(start <= step for start in self.joining), random)
                loss = self.method(self.network, batch)
                loss.backward()
                break
            except torch.OutOfMemoryError:
                if self.batch_size < 8:
                    raise SertoolError("out of memory on the GPU, even with a tiny batch; try --device cpu") from None
                self.batch_size //= 2
                log.warning("out of memory on the GPU; carrying on with batches of %d", self.batch_size)
        ranks.average(weight.grad for weight in self.state.trained.parameters() if weight.grad is not None)
        optimizer.step()
        return loss.detach()

    def _check(self, loss: torch.Tensor, step: int, validation: Examples | None) -> None:
        """The only place where the host waits for the device."""
        state = self.state
        ranks.average([loss, *state.trained.buffers()])
        if not (loss.isfinite() and self.network.head.weight.isfinite().all()):
            raise SertoolError(f"the loss stopped being finite by step {step}; try a lower --set rate=")
        state.curve["step"].append(step)
        state.curve["loss"].append(round(loss.item(), 5))
        if validation:
            logits, _ = logits_and_embeddings(self.network, validation.inputs, self.view)
            logits = logits if validation.rivals is None else np.where(validation.rivals, logits, -np.inf)
            recall = validation.weights() @ (logits.argmax(1) == validation.labels)
            state.curve["validation_uar"].append(ranks.from_first(round(100 * float(recall), 3)))
        if self.settings.swa:
            if step > _SWA_FROM * self.steps:
                for name, weight in self.network.trained_weights().items():
                    state.kept[name] = weight.detach() + state.kept.get(name, 0)
        elif self._checks_since_best() == 0:
            state.kept = {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    def _checks_since_best(self) -> int | None:
        """None until there is a checkpoint to choose, which under IDCL is once every source has joined."""
        curve = self.state.curve
        pairs = zip(curve["step"], curve["validation_uar"], strict=False)
        scores = [score for step, score in pairs if step > self.joining[-1]]
        return scores[::-1].index(max(scores)) if scores else None

    def _out_of_patience(self) -> bool:
        return not self.settings.swa and 0 < self.settings.patience <= (self._checks_since_best() or 0)

    @torch.no_grad()
    def _finish_average(self) -> None:
        count = sum(step > _SWA_FROM * self.steps for step in self.state.curve["step"])
        for name, weight in self.network.trained_weights().items():
            weight.copy_(self.state.kept[name] / count)
        # The averaged weights have activations of their own, so BatchNorm must measure them afresh.
        random = np.random.default_rng([self.seed, ranks.rank(), self.steps])
        batches = (self.sampler.draw(self.batch_size, len(self.joining), random).inputs for _ in range(32))
        update_bn(batches, self.network)
        ranks.average(self.network.buffers())


def _input_statistics(examples: Examples, range_db: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Each feature's mean and gain. A spectrogram gets one pair for all bins, to keep its picture."""
    if examples.inputs.ndim == 2:
        mean, gain = fit_standardizer(examples.inputs, examples.weights())
        return torch.from_numpy(mean), torch.from_numpy(gain)
    sample = examples.inputs[:: -(-len(examples.inputs) // _STATISTICS_CLIPS)]
    frames = torch.from_numpy(np.concatenate([audible(clip, range_db)[:1000] for clip in sample]))
    return frames.mean().repeat(frames.shape[1]), (1 / frames.std()).repeat(frames.shape[1])


def _make_optimizer(
    settings: LoopSettings, trained: nn.Module, decay: float, device: torch.device
) -> torch.optim.Optimizer:
    weights = [weight for weight in trained.parameters() if weight.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": decay},
        {"params": [weight for weight in weights if weight.ndim == 1]},
    ]
    if isinstance(settings, SpeakerSettings):
        matrices = [weight for name, weight in trained.named_parameters() if weight.ndim == 2 and ".trunk." in name]
        return Muon(groups, settings.rate, list(matrices))
    if settings.optimizer == "adagrad":
        return torch.optim.Adagrad(groups, settings.rate, fused=device.type == "cpu" or None)
    if settings.optimizer == "sgd":
        return torch.optim.SGD(groups, settings.rate, momentum=0.9, fused=True)
    return torch.optim.Adam(groups, settings.rate, fused=True)
