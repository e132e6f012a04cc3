"""`hf:MODEL` features: layers of wav2vec2, HuBERT, WavLM or w2v-BERT, pooled as Whisper's are."""

import torch
import transformers
from torch import Tensor
from torch.nn import functional

from sertool.device import choose_device, choose_dtype
from sertool.errors import SertoolError
from sertool.features.catalogue import FeatureSettings, choose_layers
from sertool.features.encoder import Encoder
from sertool.features.level import SAMPLE_RATE, TARGET_RMS
from sertool.features.pooling import (
    POOLING_SETTINGS,
    PooledEncoder,
    compute_fingerprint,
    compute_voicing_weights,
    sum_weighted_frames,
)
from sertool.hub import model_file, weight_files
from sertool.phrases import some

_MODEL_TYPES = ("wav2vec2", "hubert", "wavlm", "wav2vec2-bert")


class Wav2vec(PooledEncoder):
    def __init__(self, name: str, layers: list[int], dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        config = transformers.AutoConfig.from_pretrained(model_file(name, "config.json"), trust_remote_code=False)
        if config.model_type not in _MODEL_TYPES:
            raise SertoolError(f"{name}: is a {config.model_type} model; hf: takes {', '.join(_MODEL_TYPES)}")
        self.layers, self.dtype = choose_layers(name, config.num_hidden_layers, layers), dtype
        config.num_hidden_layers = self.layers[-1]
        # Given a directory, transformers asks the hub for nothing, such as a conversion of old weights.
        directory = weight_files(name, ("model.safetensors", "pytorch_model.bin"))[0].parent
        model, loaded = transformers.AutoModel.from_pretrained(directory, config=config, output_loading_info=True)
        if missing := sorted(set(loaded["missing_keys"]) - {"masked_spec_embed"}):  # which only training uses
            raise SertoolError(f"{name}: its weights are missing, or have other names: {some(missing, 2)}")
        if getattr(config, "do_stable_layer_norm", False):  # this norm belongs after the true last layer, not our cut
            model.encoder.layer_norm = torch.nn.Identity()
        self.model = model.float().eval()
        self.filterbank = None
        if config.model_type == "wav2vec2-bert":  # the others read the samples themselves
            self.filterbank = transformers.AutoFeatureExtractor.from_pretrained(
                model_file(name, "preprocessor_config.json")
            )

    def pool_frames(self, windows: Tensor, lengths: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Never batched: the first convolution normalizes over the whole input, so padding would change the result."""
        inputs = samples = windows / TARGET_RMS
        if self.filterbank:
            options = {"sampling_rate": SAMPLE_RATE, "return_tensors": "pt", "pad_to_multiple_of": None}
            inputs = self.filterbank(windows[0].cpu().numpy(), **options)["input_features"].to(self.device)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            states = self.model(inputs, output_hidden_states=True).hidden_states
        weights = compute_voicing_weights(functional.adaptive_avg_pool1d(samples.square(), states[0].shape[1]))
        sums = [sum_weighted_frames(states[layer], weights, states[layer].shape[2]) for layer in self.layers]
        return torch.cat(sums, 1), weights.sum(1, keepdim=True)


def build_encoder(settings: FeatureSettings, device: str, precision: str) -> Encoder:
    torch_device, name, logging = choose_device(device), settings["model"][0], transformers.logging
    verbosity, shows_progress = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # it would list every layer that we leave out
    logging.disable_progress_bar()
    try:
        encoder = Wav2vec(name, settings["layers"][0], choose_dtype(torch_device, precision))
    except (OSError, ValueError) as error:
        raise SertoolError(f"{name}: cannot load: {' '.join(str(error).split())}") from None
    finally:
        logging.set_verbosity(verbosity)
        if shows_progress:
            logging.enable_progress_bar()
    weights = compute_fingerprint(
        tensor for key, tensor in encoder.model.named_parameters() if key.startswith("encoder.")
    )
    encoder.settings = {
        "kind": "hf",
        "model": [name],
        "layers": [encoder.layers],
        "weights": [weights],
    } | POOLING_SETTINGS
    encoder.device, encoder.precision = torch_device, str(encoder.dtype).removeprefix("torch.")
    return encoder.to(torch_device)
